package dossier

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/samber/lo"

	"github.com/pratique/pratique/internal/base/digests"
	"github.com/pratique/pratique/internal/base/display"
	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/internal/trust/recall"
	"github.com/pratique/pratique/internal/trust/site"
)

// publisher is the names of one kind that have this start.
type publisher struct{ kind, prefix string }

func publisherOf(kinds kind.Kinds, a *core.Artifact) publisher {
	if prefix := kinds.Of(a.Kind).Publisher; prefix != nil {
		return publisher{a.Kind, prefix(a.Name)}
	}
	return publisher{a.Kind, a.Name + "\x00"}
}

// pins is what approvals have settled about one publisher.
type pins struct {
	// signers each have the approved request as their PinnedBy.
	signers []core.Sighting
	// releases are by name.
	releases map[string][]approvedRelease
}

type approvedRelease struct {
	version, variant string
	published        time.Time
	signer           string
}

// CheckSigners holds the signatures that no trust rule covers against those that this side has seen approved. In
// each artifact's report, a signer that an approval pinned passes the signature check. A new signer is a finding,
// and so is the lack of a signature where there was one. A publisher's first signer is neither.
func CheckSigners(s *site.Site, kinds kind.Kinds, artifacts []*core.Artifact, reports []core.Report) error {
	all := map[publisher]*pins{}
	for _, a := range artifacts {
		all[publisherOf(kinds, a)] = &pins{releases: map[string][]approvedRelease{}}
	}
	if err := loadPins(s, kinds, all); err != nil {
		return fmt.Errorf("read the signers that were approved before: %w", err)
	}
	for i, a := range artifacts {
		if check := reports[i].Check(core.CheckSignature); check != nil && check.Status == core.Skipped {
			all[publisherOf(kinds, a)].check(a, &reports[i])
		}
	}
	return nil
}

// IsSignerChange reports whether a finding is of a new signer, or of a signature that is gone or does not hold.
func IsSignerChange(f core.Finding) bool {
	return strings.HasPrefix(f.ID, "new-signer:") || f.ID == "signature-gone" || f.ID == "bad-signature"
}

func loadPins(s *site.Site, kinds kind.Kinds, all map[publisher]*pins) error {
	approved, err := store.Query(s.Store, func(tx *store.Tx) (approved []digest.Digest, err error) {
		for p := range all {
			list, err := lastApprovedBelow(tx, p.kind, p.prefix)
			if err != nil {
				return nil, err
			}
			approved = append(approved, list...)
		}
		return approved, nil
	})
	if err != nil {
		return err
	}
	slices.Sort(approved)
	for _, sum := range slices.Compact(approved) { // one dossier in memory at a time
		d, err := Load(s.Store, sum)
		if err != nil {
			return err
		}
		recalls, err := store.Query(s.Store, func(tx *store.Tx) ([]recall.Recall, error) { return recall.Against(tx, d) })
		if err != nil {
			return err
		}
		for i := range d.Artifacts {
			a := &d.Artifacts[i]
			recalled := slices.ContainsFunc(recalls, func(r recall.Recall) bool { return r.Subject == a.Digest })
			if p := all[publisherOf(kinds, a)]; p != nil {
				p.add(a, d.ID, recalled)
			}
		}
	}
	return nil
}

// claimedKey is where the dossiers of the first release name the key that a signature claimed.
var claimedKey = regexp.MustCompile(`it claims the (PGP key \w+)`)

// add pins the signers of an approved artifact. A recall takes their pin back, and they then read as new.
func (p *pins) add(a *core.Artifact, request string, recalled bool) {
	seen := a.Seen
	if check := a.Check(core.CheckSignature); check != nil && seen == nil {
		if claim := claimedKey.FindStringSubmatch(check.Detail); claim != nil {
			seen = []core.Sighting{{Signer: claim[1]}}
		}
	}
	release := approvedRelease{a.Version, a.Variant, a.Published, lo.FirstOrEmpty(a.Signers)}
	for _, s := range seen {
		release.signer = s.Signer
		pin := core.Sighting{Signer: s.Signer, Verified: s.Verified, PinnedBy: request}
		if recalled {
			pin = core.Sighting{Signer: "the signer of a recalled release"}
		}
		if !slices.ContainsFunc(p.signers, func(old core.Sighting) bool { return old.Signer == pin.Signer && old.Verified == pin.Verified }) {
			p.signers = append(p.signers, pin)
		}
	}
	if !recalled || release.signer != "" {
		p.releases[a.Name] = append(p.releases[a.Name], release)
	}
}

func (p *pins) check(a *core.Artifact, r *core.Report) {
	flag := func(id, format string, args ...any) {
		r.Findings = append(r.Findings, core.Finding{ID: id, Category: core.Suspicious, Severity: core.High,
			Check: core.CheckSignature, Title: fmt.Sprintf(format, args...)})
	}
	if len(r.Seen) == 0 {
		if was, gone := p.signedBefore(a); gone {
			flag("signature-gone", "this version is unsigned, and the approved version %s was signed by %s", was.version, was.signer)
		}
		return
	}
	pinned := false
	for i, s := range r.Seen {
		if pin, ok := p.find(s); ok && s.Verified && pin.Verified {
			r.Seen[i].PinnedBy, pinned = pin.PinnedBy, true
			*r.Check(core.CheckSignature) = core.Check{Name: core.CheckSignature, Status: core.Passed,
				Detail: fmt.Sprintf("signed by %s, whom the approval of request %s pinned", s.Signer, pin.PinnedBy)}
		}
	}
	before := display.Some(lo.Uniq(lo.Map(p.signers, func(s core.Sighting, _ int) string { return s.Signer })))
	for _, s := range r.Seen {
		_, known := p.find(s)
		id := "new-signer:" + digests.Short(digest.FromString(s.Signer))
		switch {
		case known, len(p.signers) == 0:
		case s.Verified:
			flag(id, "signed by %s, and what was approved before by %s; confirm the change with the publisher", s.Signer, before)
		case !pinned:
			flag(id, "the signature claims to be by %s and is not verified; what was approved before was by %s", s.Signer, before)
		}
	}
}

// find looks for the pin that a sighting fits. Anybody can make a claim, so a claim never fits a verified pin.
func (p *pins) find(s core.Sighting) (pin core.Sighting, ok bool) {
	for _, old := range p.signers {
		keyID, isKey := strings.CutPrefix(old.Signer, "PGP key ") // a claim has the end of the key's fingerprint
		switch {
		case old.Verified && s.Verified && old.Signer == s.Signer:
			return old, true
		case !old.Verified && (old.Signer == s.Signer || isKey && strings.HasSuffix(s.Signer, keyID)):
			pin, ok = old, true
		}
	}
	return pin, ok
}

// signedBefore finds an approved release that was signed. It finds none for a version that was approved unsigned, or
// that is older than the signed ones: a closure may well hold both.
func (p *pins) signedBefore(a *core.Artifact) (was approvedRelease, found bool) {
	for _, r := range p.releases[a.Name] {
		switch {
		case r.signer == "" && r.version == a.Version && r.variant == a.Variant:
			return was, false
		case r.signer != "" && (a.Published.IsZero() || !a.Published.Before(r.published) || r.version == a.Version):
			was, found = r, true
		}
	}
	return was, found
}
