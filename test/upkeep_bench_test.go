package test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/dev/testkit/fleet"
	"github.com/pratique/pratique/internal/inside/catalog"
	"github.com/pratique/pratique/internal/trust/approval"
	"github.com/pratique/pratique/internal/trust/dossier"
	"github.com/pratique/pratique/internal/trust/site"
)

const artifactsARequest, filesAnArtifact = 250, 4

// unsynced stores a blob without waiting for the disk.
func unsynced(b *testing.B, s *site.Site, path, content string, role core.Role) core.File {
	f := core.File{Path: path, Digest: digest.FromString(content), Size: int64(len(content)), Role: role}
	testkit.Check(b, os.WriteFile(s.Store.Path(f.Digest), []byte(content), 0o400))
	return f
}

// arrive enters a request of packages as the receiver would, with an SBOM and a finding for each.
func arrive(b *testing.B, s *site.Site, n int) {
	d := &core.Dossier{Format: core.DossierFormat, ID: fmt.Sprintf("%010x", n), Created: time.Now(), Request: core.Request{Name: fmt.Sprint("request-", n)}}
	for i := range artifactsARequest {
		a := core.Artifact{Kind: "npm", Name: fmt.Sprintf("p%d-%d", n, i), Version: "1.0.0", Licenses: []string{"MIT"}}
		for j := range filesAnArtifact - 1 {
			a.Files = append(a.Files, unsynced(b, s, fmt.Sprint("file-", j), fmt.Sprint(a.Name, " ", j), core.Content))
		}
		a.Digest, a.PURL = a.Files[0].Digest, "pkg:npm/"+a.Name+"@1.0.0"
		a.SBOMs = []core.File{unsynced(b, s, "", `{"components":[{"purl":"`+a.PURL+`"}]}`, core.Metadata)}
		a.Findings = []core.Finding{{ID: fmt.Sprintf("CVE-2099-%d%03d", n, i), Category: core.Vulnerability, Severity: core.Low, Package: a.Name}}
		for _, check := range []string{core.CheckHash, core.CheckSignature, core.CheckVulnerabilities, core.CheckSecrets, core.CheckLicenses} {
			a.Checked(check, core.Passed, "for a benchmark")
		}
		d.Artifacts = append(d.Artifacts, a)
	}
	sum := testkit.Must(s.Store.PutBytes(testkit.Must(json.Marshal(d))))
	testkit.Check(b, s.Store.Update(func(tx *store.Tx) error {
		for _, a := range d.Artifacts {
			testkit.Check(b, catalog.Admit(tx, catalog.Entry{Artifact: a, Dossier: sum, Request: d.ID, Order: d.ID}))
		}
		return dossier.Keep(s, tx, d, sum, approval.Standing{State: approval.Approved})
	}))
}

// BenchmarkFullStore times whole commands on an inside with 100,000 files, or with -short 2,000, and gives each
// as a multiple of what "list" takes on an empty side.
func BenchmarkFullStore(b *testing.B) {
	l, files := testkit.NewLine(b), 100_000
	if testing.Short() {
		files = 2000
	}
	f := fleet.New(b, l.Inside.Site())
	for n := range files / artifactsARequest / filesAnArtifact {
		arrive(b, f.Site, n)
	}
	promoted := f.Promote(f.Combination("w", "h")).Digest().String()
	began := time.Now()
	l.Inside.Run("list")
	b.Logf("the first list, which counts each request that has just arrived, took %v", time.Since(began))
	for _, c := range [][3]string{
		{"list", "list", "request-1"}, {"gate", "gate " + promoted, "w-h"}, {"where-cve", "where CVE-2099-1007", "p1-7@"},
		{"where-purl", "where pkg:npm/p1-7", "p1-7@"}, {"where-digest", "where " + digest.FromString("p1-7 1").String(), "p1-7@"},
	} {
		b.Run(c[0], func(b *testing.B) {
			began := time.Now()
			l.Outside.Run("list")
			empty := time.Since(began)
			for b.Loop() {
				if out := l.Inside.Run(strings.Fields(c[1])...); !strings.Contains(out, c[2]) {
					b.Fatal(out)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(empty), "x-empty")
		})
	}
}
