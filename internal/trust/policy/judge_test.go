package policy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/trust/policy"
	"github.com/pratique/pratique/internal/trust/site"
)

func holding(r core.Report) *core.Dossier {
	return &core.Dossier{Artifacts: []core.Artifact{{Kind: "npm", Name: "tool", Version: "1", Report: r}}}
}

func finding(c core.Category, s core.Severity, fixedIn string) *core.Dossier {
	return holding(core.Report{Findings: []core.Finding{{ID: "X", Category: c, Severity: s, FixedIn: fixedIn}}})
}

func check(name string, s core.Status) *core.Dossier {
	return holding(core.Report{Checks: []core.Check{{Name: name, Status: s}}})
}

func brief(v core.Verdict) string {
	text := string(v.Outcome)
	for _, r := range v.Reasons {
		text += " " + r.Rule + map[bool]string{true: " final"}[r.Final]
	}
	return text
}

func TestTheDefaultPolicy(t *testing.T) {
	young, stale := holding(core.Report{}), holding(core.Report{})
	young.Artifacts[0].Published = time.Now().AddDate(0, 0, -6)
	stale.Created, stale.Database = time.Now(), &core.Database{Updated: time.Now().AddDate(0, 0, -9)}
	cleared, affected := finding(core.Vulnerability, core.Critical, "2"), finding(core.Vulnerability, core.Critical, "2")
	cleared.Artifacts[0].Findings[0].VEX = &core.Statement{Status: "not_affected"}
	affected.Artifacts[0].Findings[0].VEX = &core.Statement{Status: "affected"}
	remarked := check("site:av", core.Failed)
	remarked.Artifacts[0].Findings = []core.Finding{{ID: "weights-twice", Category: core.Notice}}
	unrelated := check("site:av", core.Failed)
	unrelated.Artifacts[0].Findings = []core.Finding{{ID: "addon", Category: core.NativeBinary}}
	p := policy.Load(testkit.Site(t, config.Outside))
	for _, c := range []struct {
		d    *core.Dossier
		want string
	}{
		{check("hash", core.Passed), "ask"},
		{check("hash", core.Failed), "deny wrong_hash final"},
		{check("signature:provenance", core.Failed), "deny bad_signature final"},
		{check("signature", core.Skipped), "ask unsigned"},
		{check("vulnerabilities", core.Skipped), "ask check_skipped"},
		{check("vulnerabilities", core.Errored), "deny check_errored"},
		{check("signature", core.Errored), "deny unchecked_signature final"},
		{check("archive", core.Failed), "deny check_failed"},
		{remarked, "deny check_failed"},
		{unrelated, "deny check_failed"},
		{finding(core.Vulnerability, core.Critical, "2"), "deny critical_vulnerability"},
		{finding(core.Vulnerability, core.Critical, ""), "ask high_vulnerability"},
		{finding(core.Vulnerability, core.Medium, ""), "ask unfixable_vulnerability"},
		{finding(core.Vulnerability, core.Medium, "2"), "ask"},
		{finding(core.RunsCode, core.High, ""), "deny runs_code"},
		{finding(core.Secret, core.High, ""), "deny secret"},
		{finding(core.License, core.Critical, ""), "deny forbidden_license"},
		{finding(core.License, core.Unknown, ""), "ask doubtful_license"},
		{finding(core.InstallScript, core.Medium, ""), "ask install_script"},
		{finding(core.RemoteCode, core.High, ""), "ask remote_code"},
		{young, "ask young"},
		{stale, "ask stale_database"},
		{cleared, "ask"},
		{affected, "deny critical_vulnerability"},
	} {
		if got := brief(p.Judge(t.Context(), c.d, time.Now())); got != c.want {
			t.Errorf("%+v: %s, want %s", c.d.Artifacts[0].Report, got, c.want)
		}
	}
}

func withFile(t *testing.T, name, text string) *site.Site {
	s := testkit.Site(t, config.Outside)
	testkit.Write(t, filepath.Join(s.Home, "policy", name), text)
	return s
}

func TestAPolicyThatIsBrokenOrSilentDenies(t *testing.T) {
	const head = "package pratique.dossier\n"
	for name, text := range map[string]string{
		"syntax": head + "verdict := {", "silent": head, "empty": "", "shape": head + "verdict := true", "bare": head + "verdict := {}",
		"allow":   head + `verdict := {"schemes": ["ssh"], "reasons": [{"rule": "r", "outcome": "allow"}]}`,
		"network": head + `verdict := http.send({"method": "GET", "url": "http://127.0.0.1:1"})`,
	} {
		if got := brief(policy.Load(withFile(t, "dossier.rego", text)).Judge(t.Context(), holding(core.Report{}), time.Now())); got != "deny broken_policy final" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAnEditCountsFromTheNextLoadOn(t *testing.T) {
	const rule = "package pratique.dossier\n" + `reasons contains {"rule": "own", "outcome": "%s", "message": "no"}`
	s := withFile(t, "own.rego", fmt.Sprintf(rule, "ask"))
	judge := func(p *policy.Policy) string { return brief(p.Judge(t.Context(), holding(core.Report{}), time.Now())) }
	before := policy.Load(s)
	first := judge(before)
	testkit.Write(t, s.Path("policy/own.rego"), fmt.Sprintf(rule, "deny"))
	if got := []string{first, judge(policy.Load(s)), judge(before)}; !slices.Equal(got, []string{"ask own", "deny own", "ask own"}) {
		t.Errorf("before the edit, after it, and by the earlier load: %q", got)
	}
}

func TestASettingThatIsMissingOrMisshapenDenies(t *testing.T) {
	for _, edit := range [][2]string{
		{"harnesses :=", "harness :="}, {"min_age_days := 7", `min_age_days := "7"`},
		{"required_checks := {}", `required_checks := {"npm": "site:av"}`}, {"quorum_by_kind := {}", "quorum_by_kind := 2"},
	} {
		s := withFile(t, "settings.rego", strings.Replace(policy.Defaults()["settings.rego"], edit[0], edit[1], 1))
		v := policy.Load(s).Judge(t.Context(), holding(core.Report{}), time.Now())
		if brief(v) != "deny broken_policy final" {
			t.Errorf("with %s: %+v", edit[1], v)
		}
	}
}

func TestLinksInThePolicyFolderAreFollowedOrDeny(t *testing.T) {
	kept := t.TempDir()
	testkit.Write(t, filepath.Join(kept, "own.rego"), "package pratique.dossier\n"+`reasons contains {"rule": "own", "outcome": "deny", "message": "no"}`)
	for _, c := range []struct{ link, target, want string }{
		{"policy/site", kept, "deny own"}, {"policy", kept, "deny own"},
		{"policy/site", kept + "/gone", "deny broken_policy final"}, {"policy", kept + "/gone", "deny broken_policy final"},
		{"policy/loop", ".", "deny broken_policy final"},
	} {
		s := testkit.Site(t, config.Outside)
		testkit.Check(t, errors.Join(os.RemoveAll(s.Path(c.link)), os.Symlink(c.target, s.Path(c.link))))
		if got := brief(policy.Load(s).Judge(t.Context(), holding(core.Report{}), time.Now())); got != c.want {
			t.Errorf("%s -> %s: %s, want %s", c.link, c.target, got, c.want)
		}
	}
}

func TestNoPolicyLiftsABadSignatureOrLowersTheQuorum(t *testing.T) {
	s := withFile(t, "dossier.rego", "package pratique.dossier\nverdict := {\"reasons\": [], \"quorum\": 0, \"schemes\": [\"ssh\"]}")
	s.Config.Approval.Quorum = 2
	if v := policy.Load(s).Judge(t.Context(), check("signature", core.Failed), time.Now()); brief(v) != "deny bad_signature final" || v.Quorum != 2 {
		t.Errorf("%+v", v)
	}
}

func TestSettingsRaiseTheQuorumAndRequireChecks(t *testing.T) {
	settings := strings.NewReplacer(
		"quorum_by_kind := {}", `quorum_by_kind := {"npm": 2}`, "quorum_by_rule := {}", `quorum_by_rule := {"remote_code": 3}`,
		"required_checks := {}", `required_checks := {"*": ["site:av"]}`, "\n", "\r\n",
	).Replace(policy.Defaults()["settings.rego"])
	p := policy.Load(withFile(t, "settings.rego", "\ufeff"+settings))
	if v := p.Judge(t.Context(), check("site:av", core.Passed), time.Now()); v.Quorum != 2 || brief(v) != "ask" {
		t.Errorf("by kind: %+v", v)
	}
	if v := p.Judge(t.Context(), finding(core.RemoteCode, core.High, ""), time.Now()); v.Quorum != 3 || brief(v) != "deny check_required remote_code" {
		t.Errorf("by risk: %+v", v)
	}
}

func TestModelsAndHarnessesAreStaged(t *testing.T) {
	got := testkit.Must(policy.Load(testkit.Site(t, config.Inside)).Staged(t.Context(), []core.Artifact{
		{Kind: "model", Name: "a/b"}, {Kind: "file", Name: "x", Role: core.Harness}, {Kind: "npm", Name: "opencode-linux-x64"},
		{Kind: "vsix", Name: "Continue.continue"}, {Kind: "image", Name: "host/org/opencode"},
		{Kind: "npm", Name: "lodash"}, {Kind: "image", Name: "host/vllm/vllm-openai"},
		{Kind: "file", Name: "x", Tag: "again"}, {Kind: "file", Name: "x", Version: "other"},
	}))
	if want := []bool{true, true, true, true, true, false, false, true, false}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestARuleIsNotLostInACommentThatEndsInCR(t *testing.T) {
	const text = "package pratique.dossier\n# ours\rreasons contains {\"rule\": \"ours\", \"outcome\": \"deny\", \"message\": \"no\"}\n"
	clean := holding(core.Report{})
	if v := policy.Load(withFile(t, "site.rego", text)).Judge(t.Context(), clean, time.Now()); brief(v) != "deny broken_policy final" ||
		!strings.Contains(fmt.Sprint(v), "site.rego: line 2 ends in CR alone") {
		t.Errorf("%+v", v)
	}
}
