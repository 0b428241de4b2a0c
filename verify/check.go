// Package verify answers one question, offline: is this what its publisher signed?
//
// An error of kind fault.Integrity means that a signature is bad, or is not by anyone trusted. Any other error
// means that the question could not be answered, as when a trusted key cannot be read.
package verify

import (
	"errors"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/core"
)

// Signature checks one signature that came with an artifact, and says which of the signers made it.
type Signature func(signers []config.Signer) (signer string, err error)

// maxCauses is how many reasons a check's detail spells out.
const maxCauses = 3

// Check gives the core.CheckSignature of an artifact, in the same words for every kind. The rule and ruled are
// the results of trust.Rules.ForArtifact, or of For where signatures say nothing of the publisher.
// One good signature is enough, since others may sign what a publisher has signed.
func Check(rule config.Rule, ruled bool, found ...Signature) (r core.Report) {
	switch {
	case len(found) == 0 && ruled && !rule.Optional:
		r.Checked(core.CheckSignature, core.Failed, "unsigned, and the trust rule for %s wants a signature", rule.Match)
	case len(found) == 0:
		r.Checked(core.CheckSignature, core.Skipped, "unsigned")
	case !ruled && len(rule.Signers) > 0:
		return sight(rule.Signers, found)
	case !ruled:
		r.Checked(core.CheckSignature, core.Skipped, "signed, but no trust rule says by whom it should be; add one under trust.rules")
	default:
		return checkAll(rule, found)
	}
	return r
}

func checkAll(rule config.Rule, found []Signature) (r core.Report) {
	var errs []error
	for _, check := range found {
		if signer, err := check(rule.Signers); err != nil {
			errs = append(errs, err)
		} else if !slices.Contains(r.Signers, signer) {
			r.Signers = append(r.Signers, signer)
		}
	}
	if len(r.Signers) > 0 {
		r.Checked(core.CheckSignature, core.Passed, "signed by %s", strings.Join(r.Signers, ", "))
	} else if err := combine(errs); lo.EveryBy(errs, isUnchecked) {
		// The second check denies the artifact until it is waived, so that a form that cannot be read lifts no rule.
		r.Checked(core.CheckSignature, core.Skipped, "%v", err)
		r.Checked(core.CheckSignature+":form", core.Errored, "the trust rule for %s cannot be applied: %v", rule.Match, err)
	} else if fault.KindOf(err) == fault.Integrity {
		r.Checked(core.CheckSignature, core.Failed, "no good signature under the trust rule for %s: %v", rule.Match, err)
	} else {
		r.Checked(core.CheckSignature, core.Errored, "cannot apply the trust rule for %s: %v", rule.Match, err)
	}
	return r
}

func isUnchecked(err error) bool {
	_, is := errors.AsType[*UncheckedError](err)
	return is
}

// combine is a fault.Integrity only if all the errors are: an attempt that could not be made might have passed.
func combine(errs []error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return fault.KindOf(err) != fault.Integrity }); i >= 0 {
		return errs[i]
	}
	causes := lo.Uniq(lo.Map(errs, func(err error, _ int) string { return err.Error() }))
	return fault.Integrity.Errorf("%s", strings.Join(causes[:min(len(causes), maxCauses)], "; "))
}
