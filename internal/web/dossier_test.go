package web

import (
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/trust/approval"
	"github.com/pratique/pratique/internal/trust/recall"
	"github.com/pratique/pratique/internal/trust/roster"
)

const ok = http.StatusOK

func TestTheFirstScreenShowsOnlyWhatChanged(t *testing.T) {
	f := newForm(t, outside)
	approver := f.person("approver-1", roster.Approver)
	var findings []core.Finding
	for i := range 800 {
		findings = append(findings, vulnerability(fmt.Sprintf("CVE-2098-%04d", i), core.Medium))
	}
	old := artifact("base", "1.0", findings...)
	old.Signers, old.Licenses = []string{"release-key"}, []string{"MIT"}
	approver.decide(f.file("base", old, artifact("gone", "1"), artifact("same", "1")), "approve", nil)

	next := artifact("base", "1.1", append(findings[2:], vulnerability("CVE-2099-0001", core.High),
		core.Finding{ID: "postinstall", Category: core.InstallScript, Severity: core.Medium, Path: "package.json"})...)
	next.Signers, next.Licenses = []string{"another-key"}, []string{"BUSL-1.1"}
	next.Checked(core.CheckSecrets, core.Skipped, "too large")
	r := f.file("base", next, artifact("same", "1"))

	approver.get("/requests/"+r.ID).is(ok, "For a test", "1.0 → 1.1", "release-key → <strong>another-key", "MIT → <strong>BUSL-1.1",
		"CVE-2099-0001", "Install script", "CVE-2098-0000</strong> was in", "798 unchanged findings", "sample:gone@1", "Secrets check skipped").lacks("CVE-2098-0005")
	c := decoded[dossierView](approver.get(apiPrefix + "/requests/" + r.ID)).Changes
	if got := []int{c.NewFindings(), c.Fixed.Total(), c.Added, c.Updated, c.Unchanged}; !slices.Equal(got, []int{2, 2, 0, 1, 1}) {
		t.Errorf("new, fixed, added, updated and unchanged are %v", got)
	}
	approver.get("/requests/"+r.ID+"/reasons?rule=install_script").is(ok, "1–1 of 1", "sample:base@1.1")
	approver.get("/requests/"+r.ID+"/findings?new=true").is(ok, "1–2 of 2", "1 check did not run")
	last := approver.get("/requests/"+r.ID+"/findings?page=99").is(ok, "751–800 of 800", "750 more on other pages")
	if n := strings.Count(last.Body.String(), `name="findings"`); n != 800 {
		t.Errorf("the last page can select %d findings", n)
	}
	approver.get("/requests/"+r.ID+"/changes?list=fixed").is(ok, "1–2 of 2", "CVE-2098-0001")
	other := f.file("another", artifact("base", "2.0"))
	approver.get("/requests/"+r.ID+"/changes?against="+other.ID).is(ok, "1 added, 0 updated, 1 downgraded, 0 removed", "2.0 → 1.1")
}

func TestADossierThatWasRejectedAfterItsApprovalIsNoMeasure(t *testing.T) {
	f, finding := newForm(t, outside), vulnerability("CVE-2099-0001", core.High)
	v := f.person("approver-1", roster.Approver)
	v.decide(f.file("base", artifact("base", "1.0")), "approve", nil)
	regretted := f.file("base", artifact("base", "1.1", finding))
	v.decide(regretted, "approve", nil)
	v.decide(regretted, "reject", object{"reason": "The finding is reachable"})
	at := "/requests/" + f.file("base", artifact("base", "1.2", finding)).ID
	v.get(at).is(ok, "1.0 → 1.2")
	v.get(at+"/findings?new=true").is(ok, "1–1 of 1")
}

func TestAWaiverCoversItsSelectionAndNeedsASecond(t *testing.T) {
	f := newForm(t, outside)
	first, second := f.person("approver-1", roster.Approver), f.person("approver-2", roster.Approver)
	stated := vulnerability("CVE-2099-0004", core.Critical)
	stated.VEX = &core.Statement{Status: "not_affected", Justification: "vulnerable_code_not_present", Signer: "vendor"}
	r := f.file("tools", artifact("tool", "1", vulnerability("CVE-2099-0001", core.Critical), vulnerability("CVE-2099-0002", core.Critical),
		vulnerability("CVE-2099-0003", core.Critical), stated))
	at := "/requests/" + r.ID
	first.get(at+"/findings?state=cleared").is(ok, "CVE-2099-0004", "OpenVEX: Not affected", "signed by vendor", "1–1 of 1")
	first.post(at+"/draft", "action", "approve", "dossier", r.Dossier.String()).is(http.StatusConflict, "denied by policy")
	first.call(at+"/draft", f.waiver(object{"action": "waive", "dossier": r.Dossier})).is(http.StatusBadRequest, "at least one finding")

	handle := first.get(at + "/findings?q=cve-2099-0001").field("findings")
	for i, selection := range []object{{"findings": []string{handle}}, {"scope": "matching", "q": "0002"}, {"scope": "blocking"}} {
		first.decide(r, "waive", f.waiver(selection))
		if s := f.standing(r.ID); len(s.Waived) != i+1 || len(s.Blocking) != 2-i {
			t.Fatalf("after waiver %d, %d findings are waived and %d block", i+1, len(s.Waived), len(s.Blocking))
		}
	}
	first.decide(r, "approve", nil)
	first.get(at).is(ok, "A waiver needs a second approver", "You have signed")
	second.post(at+"/draft", "action", "approve", "dossier", r.Dossier.String()).is(ok, "It seconds no waiver")
	for _, w := range f.standing(r.ID).Waivers {
		second.decide(r, "second", object{"waiver": w.Envelope.Digest(), "scope": "matching"})
	}
	first.get(at+"/findings?state=waived").is(ok, "1–3 of 3", "Approved")
}

// ended follows the answer that started a pull to its end.
func (v *visitor) ended(started reply) pullView {
	v.t.Helper()
	started.leadsTo("/pulls/")
	v.Wait()
	return decoded[pullView](v.get(apiPrefix + started.Header().Get("Location")))
}

func TestADossierThatChangedCannotBeApprovedFromTheOldPage(t *testing.T) {
	f := newForm(t, outside)
	first, second := f.person("approver-1", roster.Approver), f.person("approver-2", roster.Approver)
	bad := artifact("bad", "1")
	r := f.file("tools", artifact("good", "1"), bad)
	at, signed := "/requests/"+r.ID, first.signed(r, "approve", nil)

	f.person("operator-2", roster.Operator).post(at+"/amend", "dossier", r.Dossier.String(), "drop", handleOf(&bad)).is(http.StatusConflict, "only by its requester")
	second.post(at+"/amend", "dossier", r.Dossier.String(), "replace", "sample:bad@2").is(http.StatusConflict, "who made the request")
	if p := second.ended(second.post(at+"/amend", "dossier", r.Dossier.String(), "drop", handleOf(&bad), "reason", "Unused")); p.Request != r.ID {
		t.Fatalf("the amendment ended as %+v", p)
	}
	first.post(at+"/draft", "action", "approve", "dossier", r.Dossier.String()).is(http.StatusConflict, "has changed since you opened it")
	first.call("/decisions", signed).is(http.StatusConflict, "read it again")
	first.get(at+"/history").is(ok, "Request amended by <strong>approver-2", "Not the current one")
	if s := f.standing(r.ID); s.State != approval.Waiting {
		t.Errorf("the request is %s", s.State)
	}
}

func TestAnUnansweredRequestExpires(t *testing.T) {
	f := newForm(t, outside)
	f.site.Config.Approval.RequestTTL = time.Hour
	approver := f.person("approver-1", roster.Approver)
	r := f.file("tools", artifact("tool", "1"))
	signed := approver.signed(r, "approve", nil)
	f.site.Now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	approver.call("/decisions", signed).is(http.StatusConflict, "has expired")
	approver.get("/requests").is(ok, "Nothing waits for you")
	approver.get("/requests/"+r.ID).is(ok, "Expired", "Check it afresh").lacks("Approve…")
	approver.ended(approver.post("/requests/"+r.ID+"/retry", "dossier", r.Dossier.String()))
	approver.get("/requests/"+r.ID).is(ok, "Approve…")
}

func TestApproversDecidingAtOnceLoseNothing(t *testing.T) {
	f := newForm(t, outside)
	f.site.Config.Approval.Quorum = 6
	r := f.file("tools", artifact("tool", "1"))
	var work []func()
	for i := range 6 {
		v := f.person(fmt.Sprint("approver-", i), roster.Approver)
		signed := v.signed(r, "approve", nil)
		work = append(work, func() { v.call("/decisions", signed) }, func() { v.call("/decisions", signed) })
	}
	together(work...)
	admin := f.person("admin", roster.Admin)
	queue := decoded[queueView](admin.get(apiPrefix + "/requests?show=approved"))
	log := decoded[auditView](admin.get(apiPrefix + "/audit?q=decision.approve"))
	if len(queue.Requests) != 1 || len(queue.Requests[0].Approvers) != 6 || len(log.Entries) != 6 {
		t.Errorf("the queue has %+v, and the audit log %d approvals", queue.Requests, len(log.Entries))
	}
}

func TestOnePersonWithTwoKeysCountsOnce(t *testing.T) {
	f := newForm(t, outside)
	f.site.Config.Approval.Quorum, f.site.Config.Approval.PasswordKeys = 2, true
	r := f.file("tools", artifact("tool", "1"))
	f.person("approver-1", roster.Approver).decide(r, "approve", nil)
	v := f.enrolled("approver-1", roster.Approver)
	payload := v.post("/requests/"+r.ID+"/draft", "action", "approve", "dossier", r.Dossier.String(), "reason", "Again").field("payload")
	v.post("/decisions", "id", r.ID, "payload", payload, "password", "not the password").is(http.StatusConflict, "password is wrong", "What you sign")
	v.post("/decisions", "id", r.ID, "payload", payload, "password", password).leadsTo("/requests/" + r.ID)
	v.get("/requests/"+r.ID+"/history").is(ok, "with ssh", "with password", "needs 1 more approval")
}

func TestNobodyHandsInAnothersDecisionOrApprovesTheirOwnRequest(t *testing.T) {
	f := newForm(t, outside)
	r := f.file("tools", artifact("tool", "1"))
	first, own := f.person("approver-1", roster.Approver), f.person("operator", roster.Operator, roster.Approver)
	own.call("/decisions", first.signed(r, "approve", nil)).is(http.StatusForbidden, "is approver-1's")
	own.call("/requests/"+r.ID+"/draft", object{"action": "approve", "dossier": r.Dossier}).is(http.StatusConflict, "made request")
	own.get("/requests").is(ok, "Nothing waits for you")
}

func TestAnApprovalOverridesARecallOnlyByNamingIt(t *testing.T) {
	f, a := newForm(t, outside), artifact("tool", "1")
	v, r := f.person("approver-1", roster.Approver), f.file("tools", a)
	e := testkit.Must(approval.SignSSH(recall.Draft(f.site, &a, "approver-1", "Backdoored", f.site.Now()), v.key))
	f.update(func(tx *store.Tx) error {
		return recall.Note(f.site, tx, testkit.Must(approval.OpenHere(f.site, tx, e)))
	})
	at := "/requests/" + r.ID
	named := v.get(at).is(ok, "was recalled", "Backdoored").field("recalls")
	v.post(at+"/draft", "action", "approve", "dossier", r.Dossier.String()).is(http.StatusConflict, "was recalled")
	v.post(at+"/draft", "action", "approve", "dossier", r.Dossier.String(), "recalls", named).is(ok, "It overrides approver-1's recall")
}

func (v *visitor) upload(path, field, content string, pairs ...string) reply {
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	for pair := range slices.Chunk(append(pairs, "csrf", v.csrf), 2) {
		testkit.Check(v.t, w.WriteField(pair[0], pair[1]))
	}
	testkit.Must(io.WriteString(testkit.Must(w.CreateFormFile(field, "chosen")), content))
	testkit.Check(v.t, w.Close())
	return v.send(post, path, w.FormDataContentType(), &body)
}

func TestSigningWithTheRealSSHKeygen(t *testing.T) {
	f, dir := newForm(t, outside), t.TempDir()
	keygen := func(args ...string) {
		cmd := exec.Command(testkit.Tool(t, "ssh-keygen"), args...)
		cmd.Dir = dir
		testkit.Must(cmd.CombinedOutput())
	}
	read := func(name string) string { return string(testkit.Must(os.ReadFile(filepath.Join(dir, name)))) }
	keygen("-q", "-t", "ed25519", "-N", "", "-f", "key")
	v, r := f.person("approver-1", roster.Approver), f.file("tools", artifact("tool", "1"))
	v.post("/account/keys", "ssh", read("key")).is(http.StatusBadRequest, "private key").lacks("OPENSSH")
	v.post("/account/keys", "ssh", read("key.pub")).leadsTo("/account/keys/proof")
	v.proveWith(v.key).leadsTo("/account")

	payload := v.post("/requests/"+r.ID+"/draft", "action", "reject", "dossier", r.Dossier.String(), "reason", "필요 없음\r\n둘째 줄").field("payload")
	testkit.Write(t, filepath.Join(dir, "decision.json"), v.post("/decisions/payload", "payload", payload).is(ok).Body.String())
	keygen("-Y", "sign", "-n", "pratique", "-f", "key", "decision.json")
	asSavedOnWindows := "\ufeff" + strings.ReplaceAll(read("decision.json.sig"), "\n", "\r\n")
	altered := base64.StdEncoding.EncodeToString([]byte(strings.Replace(read("decision.json"), "필요", "문제", 1)))
	v.upload("/decisions", "ssh", asSavedOnWindows, "id", r.ID, "payload", altered).is(http.StatusUnprocessableEntity, "does not match")
	v.upload("/decisions", "ssh", asSavedOnWindows, "id", r.ID, "payload", payload).leadsTo("/requests/" + r.ID)

	rejection := f.standing(r.ID).Rejection
	if rejection.Reason != "필요 없음\n둘째 줄" {
		t.Errorf("the reason is %q", rejection.Reason)
	}
	record := "/requests/" + r.ID + "/decisions/" + rejection.Envelope.Digest().String()
	v.get(record).is(ok, "Verified against", "필요 없음", rejection.Envelope.Key, "sample:tool@1").lacks("<link", "<script", "src=", "href=")
	v.post("/account/keys/revoke", "id", rejection.Envelope.Key).leadsTo("/account")
	v.get(record).is(ok, "Verified against") // a rejection outlives its key
}

func TestRequestsMadeInTheForm(t *testing.T) {
	f := newForm(t, outside)
	v := f.person("operator-1", roster.Operator)
	pasted := v.ended(v.post("/pulls", "name", "도구", "reason", "분기 갱신", "references", "# tools\r\n sample:a@1\r\n\r\n- sample: b@2\r\n"))
	v.get("/requests/"+pasted.Request).is(ok, "도구", "분기 갱신", "asked for by operator-1", "sample:a@1", "sample:b@2")
	uploaded := v.ended(v.upload("/pulls", "file", "\ufeffname: stack\r\nreason: Refresh\r\nartifacts:\r\n  - sample: c@1.10\r\n"))
	v.get("/requests/"+uploaded.Request).is(ok, "stack", "Refresh", "sample:c@1.10")

	v.post("/pulls", "reason", "kept as typed", "references", "sample:a@1\nwhat").is(http.StatusBadRequest, "Line 2", "kept as typed")
	v.post("/pulls", "references", "sample:a@1").is(http.StatusBadRequest, "Say why")
}

func TestTheQueueSearchesFiltersAndPages(t *testing.T) {
	f := newForm(t, outside)
	v := f.person("approver-1", roster.Approver)
	f.fillQueue(120, "")
	f.file("한글 요청", artifact("tool", "1", vulnerability("CVE-2099-0001", core.Critical), vulnerability("CVE-2099-0002", core.Low)))
	for query, want := range map[string]string{
		"":                                   "1–50 of 121",
		"page=3":                             "101–121 of 121",
		"severity=critical":                  "1–1 of 1",
		"q=%E1%84%92%E1%85%A1%E1%86%AB":      "한글 요청", // decomposed, as a Mac may send it
		"q=cve-2099+OPERATOR&kind=sample":    "1–1 of 1",
		"q=tool==1+CVE-2099-0002":            "1–1 of 1",
		"kind=npm":                           "No request here matches",
		"show=approved":                      "There are no requests here",
		"q=request-1&show=open&page=-400000": "1–31 of 31",
	} {
		v.get("/requests?"+query).is(ok, want)
	}
	v.get("/requests?page=two").is(http.StatusBadRequest, "whole number")
}

func TestTextStaysText(t *testing.T) {
	const hostile = "=1+1;@x <script>alert(1)</script>\u202e\"'"
	f := newForm(t, outside)
	v := f.person("approver-1", roster.Approver)
	finding := core.Finding{ID: hostile, Category: core.Vulnerability, Severity: core.High, Title: hostile, Package: hostile, FixedIn: "＝1"}
	a := artifact(hostile, hostile, finding)
	a.Upstream, a.Licenses = "javascript:alert(1)", []string{hostile}
	r := f.file(hostile, a)
	v.decide(r, "waive", f.waiver(object{"scope": "matching"}))
	at := "/requests/" + r.ID
	record := at + "/decisions/" + f.standing(r.ID).Waivers[0].Envelope.Digest().String()
	for _, path := range []string{"/requests", at, at + "/findings", at + "/artifacts", at + "/artifacts/" + handleOf(&a), at + "/history", record, "/audit"} {
		v.get(path).is(ok, `<script>alert(1)</script>\u202e`).lacks("<script>alert", "\u202e", `href="javascript`)
	}
	rows := testkit.Must(csv.NewReader(v.get(at + "/findings.csv").is(ok).Body).ReadAll())
	if got := rows[1][2] + " " + rows[1][7]; len(rows) != 2 || got != `'=1+1;'@x <script>alert(1)</script>\u202e"' '＝1` {
		t.Errorf("the CSV has %q", rows)
	}
}

func TestTheCatalogueSaysHowToUseOnlyWhatIsReleased(t *testing.T) {
	f := newForm(t, inside)
	testkit.Admit(t, f.site, false, artifact("free", "1"))
	testkit.Admit(t, f.site, true, artifact("held", "1"))
	v := f.person("operator", roster.Operator)
	v.get("/catalogue").is(ok, "get http://127.0.0.1:8081/free", "awaits promotion").lacks("8081/held")
	v.get("/catalogue?state=staged").is(ok, "1–1 of 1", "held")
}
