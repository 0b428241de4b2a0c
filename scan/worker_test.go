package scan_test

import (
	"context"
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/ops/advisory"
)

func (b bench) script(body string) string {
	path := testkit.Write(b.t, filepath.Join(b.t.TempDir(), "script"), "#!/bin/sh\n"+body+"\n")
	testkit.Check(b.t, os.Chmod(path, 0o755))
	return path
}

func TestAWorkerThatFailsErrorsEveryCheck(t *testing.T) {
	b := stocked(t)
	for cause, worker := range map[string]string{
		"is missing":          filepath.Join(t.TempDir(), "import-scan"),
		"out of memory":       b.script("echo out of memory >&2; exit 2"),
		"did not answer as":   b.script(`echo '{"Protocol": 99}'`),
		"did not report this": b.script(`echo '{"Protocol": 4} {}'`),
		"gave no answer":      b.script(`echo '{"Protocol": 4}'`),
		"took over 100ms":     b.script("exec sleep 600"),
	} {
		b.Config.Scan.Worker, b.Config.Scan.Timeout = worker, 0
		if strings.HasPrefix(cause, "took") {
			b.Config.Scan.Timeout = 100 * time.Millisecond
		}
		r := b.scan(b.file("a.txt", "text"))[0]
		for _, check := range []string{vulnerabilities, core.CheckSecrets, core.CheckLicenses, core.CheckArchive} {
			wantCheck(t, r, check, core.Errored, cause)
		}
	}
}

func TestACrashCostsOneArtifact(t *testing.T) {
	b, mark := stocked(t), filepath.Join(t.TempDir(), "crashed")
	b.Config.Scan.Worker = b.script(fmt.Sprintf(`[ -e %[1]s ] && exec %[2]s job; : > %[1]s; %[2]s job | head -n 2; exit 2`, mark, b.Config.Scan.Worker))
	jar := logger("1.0")
	results := b.scan(b.file("a.jar", jar), b.file("b.jar", jar), b.file("c.jar", jar))
	wantIDs(t, results[0], inLogger)
	wantCheck(t, results[1], vulnerabilities, core.Errored, "stopped")
	wantIDs(t, results[2], inLogger)
}

func TestADatabaseThatIsGoneErrors(t *testing.T) {
	b := stocked(t)
	jar := b.file("l.jar", logger("1.0"))
	testkit.Check(t, os.RemoveAll(b.Path("databases")))
	wantIDs(t, b.scan(jar)[0], inLogger)
	testkit.Check(t, os.RemoveAll(b.Path("databases")))
	testkit.Check(t, os.Remove(b.Store.Path(testkit.Must(advisory.Current(b.Site, "trivy")).Digest)))
	wantCheck(t, b.scan(jar)[0], vulnerabilities, core.Errored, "not in the store")
}

func TestALargeClosureTakesFewWorkersThatInheritNoEnvironment(t *testing.T) {
	t.Setenv("UPSTREAM_TOKEN", "for the importer alone")
	b, log := stocked(t), filepath.Join(t.TempDir(), "starts")
	b.Config.Scan.Worker = b.script(fmt.Sprintf(`echo "start$UPSTREAM_TOKEN$HOME" >> %s; exec %s job`, log, b.Config.Scan.Worker))
	testkit.Write(t, b.Path("scratch/1/left-by-a-killed-run"), "")
	jar := b.file("a.jar", anonymousJar)
	artifacts := make([]core.Artifact, 2000)
	for i := range artifacts {
		artifacts[i], artifacts[i].PURL = jar, fmt.Sprintf("pkg:maven/org.example/logger@%d.%d", 1+i%2, i)
	}
	for i, r := range b.scan(artifacts...) {
		wantIDs(t, r, []string{inLogger, ""}[i%2])
	}
	if starts := string(testkit.Must(os.ReadFile(log))); starts != strings.Repeat("start\n", min(4, strings.Count(starts, "\n"))) {
		t.Errorf("the workers started so:\n%s", starts)
	}
	if left := testkit.Must(os.ReadDir(b.Path("scratch"))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAnEndedContextIsTheOnlyError(t *testing.T) {
	b := stocked(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := testkit.Must(advisory.Scanner(b.Site, kinds)).Scan(ctx, []core.Artifact{b.file("a", "text")}); err == nil {
		t.Error("no error")
	}
}

func TestClamAVWithASignatureOfOurOwn(t *testing.T) {
	const marked = "This text stands in for something unwanted.\n"
	b := newBench(t)
	testkit.Write(t, b.Path("own.hdb"), fmt.Sprintf("%x:%d:Pratique.Sample\n", md5.Sum([]byte(marked)), len(marked)))
	clamscan := testkit.Tool(t, "clamscan")
	b.Config.Scan.Commands = []config.ScanCommand{
		{Name: "clamav", Run: []string{clamscan, "--database=own.hdb", "--recursive", "--infected"}, Kinds: []string{"file"}},
		{Name: "unsigned", Run: []string{clamscan, "--database=absent.hdb", "--recursive"}},
	}
	clean := b.file("a.txt", "text")
	results := b.scan(clean, b.file("lib/a.zip", zipped(files{"inner.txt": marked})), clean, b.artifact("npm", "", files{"a": marked}))
	wantCheck(t, results[0], "site:clamav", core.Passed, "")
	wantCheck(t, results[1], "site:clamav", core.Failed, "")
	wantCheck(t, results[2], "site:clamav", core.Passed, "")
	if f := results[1].Findings[0]; f.ID != "Pratique.Sample.UNOFFICIAL" || f.Category != core.Malware || f.Path != "lib/a.zip" || f.Check != "site:clamav" {
		t.Errorf("got %+v", f)
	}
	wantIDs(t, results[3], "")
	for _, r := range results {
		wantCheck(t, r, "site:unsigned", core.Errored, "absent.hdb")
	}
}

func TestSiteCommands(t *testing.T) {
	b, log := newBench(t), filepath.Join(t.TempDir(), "runs")
	t.Setenv("UPSTREAM_TOKEN", "for the importer alone")
	b.Config.Scan.Commands = []config.ScanCommand{
		{Name: "quiet", Run: []string{b.script(`echo "run$UPSTREAM_TOKEN" >> ` + log)}},
		{Name: "absent", Run: []string{"./absent"}},
		{Name: "terse", Run: []string{b.script(`! grep -rq odd "$1"`)}},
		{Name: "upset", Run: []string{b.script(`if grep -rq odd "$1"; then echo cannot read; exit 2; fi`)}},
	}
	results := b.scan(b.file("a", "plain"), b.file("b", "odd"), b.file("c", "plain"))
	if runs := string(testkit.Must(os.ReadFile(log))); runs != "run\n" {
		t.Errorf("clean files took the runs %q", runs)
	}
	wantCheck(t, results[0], "site:absent", core.Errored, "no such file")
	wantCheck(t, results[0], "site:upset", core.Passed, "")
	wantCheck(t, results[1], "site:upset", core.Errored, "cannot read")
	wantIDs(t, results[1], "terse", core.Malware)
	wantIDs(t, results[2], "", core.Malware)

	for _, wrong := range []config.Scan{
		{Commands: []config.ScanCommand{{Name: "a"}}},
		{Commands: []config.ScanCommand{{Name: "A b", Run: []string{"true"}}}},
		{Commands: []config.ScanCommand{{Name: "a", Run: []string{"true"}, Match: "FOUND"}}},
		{Limits: config.ScanLimits{Depth: -1}},
	} {
		b.Config.Scan = wrong
		if _, err := advisory.Scanner(b.Site, kinds); fault.KindOf(err) != fault.Usage {
			t.Errorf("%+v: %v", wrong, err)
		}
	}
}
