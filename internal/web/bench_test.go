package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/trust/approval"
	"github.com/pratique/pratique/internal/trust/dossier"
	"github.com/pratique/pratique/internal/trust/roster"
)

// fillQueue writes the records of n waiting requests, without the dossiers. The queue reads none while the basis of a
// record's count stands, so each gets that of the real request like, if one is named.
func (f *form) fillQueue(n int, like string) {
	type counted struct {
		dossier.Record
		Basis map[string]string `json:"basis,omitempty"`
	}
	records := store.NewTable[counted]("requests")
	f.update(func(tx *store.Tx) error {
		model, _, err := records.Get(tx, like)
		testkit.Check(f.t, err)
		for i := range n {
			id, at := fmt.Sprintf("%010x", i), f.site.Now().Add(-time.Duration(i*7919%n)*time.Minute)
			testkit.Check(f.t, records.Put(tx, id, counted{Basis: model.Basis, Record: dossier.Record{
				ID: id, Name: fmt.Sprint("request-", i), Reason: "Quarterly refresh of the build tools", Requester: "operator",
				Dossier: digest.FromString(id), Created: at, Updated: at, Deadline: at.AddDate(0, 1, 0), Lapses: at.AddDate(0, 1, 0),
				Items: []string{"maven:org.example:library:1.0", "maven:org.example:plugin:2.0"}, Kinds: []string{"maven"},
				Artifacts: 400, Findings: 30, Worst: core.High, WorstID: "CVE-2098-0001", Verdict: core.Ask, State: approval.Waiting, Quorum: 1,
			}}))
		}
		return nil
	})
}

// closure has the shape of a Maven closure: 2,000 artifacts of three files and five checks, with 5,000 findings.
func (f *form) closure(v string) []core.Artifact {
	artifacts := make([]core.Artifact, 2000)
	sbom := testkit.File(f.t, f.site, "", `{"components":[{"group":"org.example","name":"library","version":"1.0","purl":"pkg:maven/org.example/library@1.0"}]}`)
	for i := range artifacts {
		a := artifact(fmt.Sprintf("org.example.group%d:library-%d", i%40, i), v)
		a.Requested, a.Via, a.Licenses = i == 0, []string{"org.example:application:1.0", "org.example:starter:1.0"}, []string{"Apache-2.0"}
		a.SBOMs = []core.File{sbom}
		for _, suffix := range []string{".jar", ".pom", ".jar.asc"} {
			a.Files = append(a.Files, core.File{Path: a.Name + suffix, Digest: digest.FromString(a.Name + suffix + v), Size: 1 << 18, Role: core.Content})
		}
		a.Checked(core.CheckSignature, core.Skipped, "no trust rule names its signer")
		for _, check := range []string{core.CheckVulnerabilities, core.CheckSecrets, core.CheckArchive} {
			a.Checked(check, core.Passed, "nothing was found")
		}
		artifacts[i] = a
	}
	for i := range 5000 {
		a := &artifacts[i%1000]
		finding := vulnerability(fmt.Sprintf("CVE-2099-%s%04d", v[:i%2], i), []core.Severity{core.Low, core.Medium, core.High}[i%3])
		finding.Package, finding.Title = a.Name, "A crafted document makes the parser use memory without bound"
		a.Findings = append(a.Findings, finding)
	}
	return artifacts
}

func benchPages(b *testing.B, v *visitor, pages ...[2]string) {
	for _, page := range pages {
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				v.get(page[1]).is(ok)
			}
		})
	}
}

// BenchmarkDossier reads a large dossier beside an approved earlier version that is as large.
func BenchmarkDossier(b *testing.B) {
	f := newForm(b, outside)
	v := f.person("approver-1", roster.Approver)
	v.decide(f.file("large", f.closure("1.0")...), "approve", nil)
	at := "/requests/" + f.file("large", f.closure("2.0")...).ID
	benchPages(b, v, [2]string{"summary", at}, [2]string{"findings", at + "/findings"}, [2]string{"search", at + "/findings?q=library-7"},
		[2]string{"changes", at + "/changes?list=unchanged"}, [2]string{"reasons", at + "/reasons"},
		[2]string{"artifacts", at + "/artifacts"}, [2]string{"sbom", at + "/sbom"}, [2]string{"history", at + "/history"})
}

func BenchmarkQueue(b *testing.B) {
	f := newForm(b, outside)
	v := f.person("approver-1", roster.Approver)
	f.fillQueue(10_000, f.file("real", artifact("library", "1.0")).ID)
	benchPages(b, v, [2]string{"first", "/requests"}, [2]string{"search", "/requests?q=request-99"})
}
