package scan_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/kind/pypi"
)

// flags lists the IDs of the findings that the default policy would show to an approver.
func flags(findings []core.Finding) string {
	var ids []string
	for _, f := range findings {
		if f.Category != core.Notice && f.Category != core.NativeBinary {
			ids = append(ids, f.ID)
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestRealSoundPackagesRaiseOnlyWhatTheyShould(t *testing.T) {
	testkit.Long(t)
	b := stocked(t)
	cases := []struct{ file, purl, want string }{
		{"dom-helpers-*", "npm/dom-helpers@5.2.1", ""},
		{"vite-7*", "npm/vite@7.1.5", ""},
		{"vite-8*", "npm/vite@8.4.6", ""},
		{"ssh2-*", "npm/ssh2@1.16.0", "install test-secrets"},
		{"public-encrypt-*", "npm/public-encrypt@4.0.3", "test-secrets"},
		{"moto-*", "pypi/moto@5.2.7", "test-secrets"},
		{"google_auth-*", "pypi/google-auth@2.36.0", ""},
		{"scipy-*", "pypi/scipy@1.14.1", "LGPL-2.1-or-later"},
		{"matplotlib-*", "pypi/matplotlib@3.9.2", ""},
		{"Django-*", "pypi/django@5.1.4", ""},
		{"python_dateutil-*", "pypi/python-dateutil@2.9.0.post0", ""},
		{"mssql-jdbc-*", "maven/com.microsoft.sqlserver/mssql-jdbc@12.10.2.jre11", ""},
		{"testcontainers-*", "maven/org.testcontainers/testcontainers@1.20.6", "shaded-library"},
	}
	var artifacts []core.Artifact
	for _, c := range cases {
		path, kind := testkit.Glob(t, testkit.Input(t, "sound"), c.file)[0], strings.Split(c.purl, "/")[0]
		a := b.artifact(kind, "pkg:"+c.purl, files{filepath.Base(path): string(testkit.Must(os.ReadFile(path)))})
		if kind == pypi.Kind {
			a.Licenses = testkit.Must(pypi.ReadMetadata(b.Store.Blobs, a.Files[0].Digest)).Licenses()
		}
		artifacts = append(artifacts, a)
	}
	results := b.scanTwice(artifacts...)
	for i, r := range results {
		notDenied(t, cases[i].purl, r)
		if got := flags(r.Findings); got != cases[i].want {
			t.Errorf("%s: got %q, want %q", cases[i].purl, got, cases[i].want)
		}
	}
	shaded := results[len(results)-1]
	wantCheck(t, shaded, core.CheckVulnerabilities, core.Skipped, "libraries")
	if !strings.Contains(string(shaded.Documents["sbom.cdx.json"]), "pkg:maven/com.fasterxml.jackson.core/jackson-databind@2.8.8") {
		t.Error("the SBOM of testcontainers lacks the jackson-databind that is shaded into it")
	}
}

func TestALibraryThatIsCopiedIntoAJarIsNeverClean(t *testing.T) {
	b := stocked(t)
	jar := func(name string, members files) core.Artifact {
		return b.artifact("maven", "pkg:maven/org.example/"+name+"@1", files{name + "-1.jar": zipped(members)})
	}
	const guava = "com/google/common/collect/ImmutableList.class"
	properties := files{"META-INF/maven/com.google.guava/guava/pom.properties": "groupId=com.google.guava\nartifactId=guava\nversion=33.0\n"}
	results := b.scan(
		jar("app", files{"org/example/internal/" + guava: class}), jar("app", files{guava: class}), jar("app", files{"a/shaded/org/rare/A.class": class}),
		jar("guava", files{guava: class}), jar("app", with(properties, files{"a/shaded/" + guava: class})), jar("app", files{"a/shadow/api/A.class": class, "a/shaded/fdp/A.class": class}))
	for i, named := range []string{"com.google.guava:guava", "com.google.guava:guava", "org.rare"} {
		wantIDs(t, results[i], "shaded-library")
		wantCheck(t, results[i], core.CheckVulnerabilities, core.Skipped, "")
		if f := results[i].Findings; len(f) > 0 && !strings.HasSuffix(f[0].Title, named) {
			t.Errorf("%s is not named: %+v", named, f)
		}
	}
	for _, r := range results[3:] {
		wantIDs(t, r, "")
	}
}

func TestOnlyKeyMaterialIsASecret(t *testing.T) {
	b := newBench(t)
	key := "-----BEGIN PRIVATE" + " KEY-----\\n" + strings.Repeat("aB3dE6gH9", 8) + "\\n-----END PRIVATE KEY-----"
	pom := b.artifact("maven", "pkg:maven/g/a@1?type=pom", files{"a-1.pom": "<project><properties><key>" + key + "</key></properties></project>"})
	pom.Files[0].Role = core.Metadata
	results := b.scan(pom,
		b.file("a.py", `if info == {"type": "service_account"}: user = "AIDA`+`IENQZJOLO23YVJ4V"`),
		b.file("a.json", `{"type": "service_account", "private_key": "`+key+`"}`),
		b.artifact("npm", "pkg:npm/a@1.0.0", files{"a.tgz": tgz(files{"package/.npmrc": "token=" + token})}),
		b.file("empty", ""),
		b.file("settings.xml", "<settings><!-- <server><password>repopwd</password></server> --></settings>"),
		b.file("settings.xml", "<settings><server><password>"+token[4:20]+"</password></server></settings>"))
	wantIDs(t, results[5], "")
	wantIDs(t, results[6], "maven-settings-password")
	for i, want := range []string{"private-key", "", "gcp-service-account private-key", "github-pat"} {
		wantIDs(t, results[i], want, core.Secret)
		if denied := len(results[i].Findings) > 0 && results[i].Findings[0].Severity == core.Critical; denied != (i >= 2) {
			t.Errorf("%s: %+v", want, results[i].Findings)
		}
	}
	wantCheck(t, results[4], core.CheckSecrets, core.Skipped, "no text")
}

func TestACompressedFileThatStartsWithZerosIsRead(t *testing.T) {
	b, zeros := newBench(t), strings.Repeat("\x00", 2048)
	hidden := tgz(files{"a": "token=" + token})
	results := b.scan(b.file("a.gz", gzipped(zeros+"pixels")), b.file("a.tgz", gzipped(zeros)+hidden))
	wantIDs(t, results[0], "")
	wantCheck(t, results[0], core.CheckArchive, core.Passed, "")
	wantIDs(t, results[1], "github-pat")
}

const rpmSpec = `Name: sample
Version: 1.1
Release: 1.el9
Summary: A package for a test
License: MIT
Vendor: AlmaLinux
BuildArch: noarch
%description
A package for a test.
%install
mkdir -p %{buildroot}/etc && echo 'AlmaLinux release 9.4 (Seafoam Ocelot)' >%{buildroot}/etc/almalinux-release
%files
/etc/almalinux-release
`

func TestARootThatTheRealRPMMadeIsRead(t *testing.T) {
	dir := t.TempDir()
	run := func(program string, args ...string) {
		cmd := exec.Command(testkit.Tool(t, program), args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	run("rpmbuild", "-bb", "--quiet", "--define", "_topdir "+dir, testkit.Write(t, filepath.Join(dir, "sample.spec"), rpmSpec))
	// Unpacking into another root takes privileges, so rpm only records the package and its one file is written here.
	run("rpm", "--dbpath", filepath.Join(dir, "root/var/lib/rpm"), "--install", "--justdb", "--nodeps", "RPMS/noarch/sample-1.1-1.el9.noarch.rpm")
	testkit.Write(t, filepath.Join(dir, "root/etc/almalinux-release"), "AlmaLinux release 9.4 (Seafoam Ocelot)\n")
	run("tar", "-C", "root", "-czf", "layer.tgz", ".")

	b, image := stocked(t), core.Artifact{Kind: "image"}
	b.addLayers(&image, "linux/amd64", "{}", string(testkit.Must(os.ReadFile(filepath.Join(dir, "layer.tgz")))))
	r := b.scan(image)[0]
	wantIDs(t, r, "")
	wantCheck(t, r, core.CheckVulnerabilities, core.Skipped, "does not cover alma 9.4")
	b.load(testkit.Write(t, filepath.Join(dir, "advisories/ALSA-2099-1.json"), `{"id": "ALSA-2099:1", "modified": "2026-01-05T00:00:00Z",
		"affected": [{"package": {"ecosystem": "AlmaLinux:9", "name": "sample"},
		"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.1-2.el9"}]}]}]}`))
	wantIDs(t, b.scan(image)[0], "ALSA-2099:1")
	if sbom := string(r.Documents["linux/amd64"]); !strings.Contains(sbom, "pkg:rpm/alma/sample@1.1-1.el9") {
		t.Errorf("the SBOM lacks the package: %s", sbom)
	}
}

func TestAnUnlistedLibraryIsNoticedUnderAnyFolder(t *testing.T) {
	b := stocked(t)
	jar := func(member string) core.Artifact {
		return b.artifact("maven", "pkg:maven/org.example/app@1", files{"app-1.jar": zipped(files{member: class})})
	}
	results := b.scan(jar("org/example/lib/com/rare/A.class"), jar("META-INF/versions/11/com/rare/A.class"),
		jar("BOOT-INF/classes/com/rare/A.class"), jar("org/example/io/input/A.class"), jar("aj/org/objectweb/asm/A.class"))
	wantIDs(t, results[0], "shaded-library")
	for _, r := range results[1:] {
		wantIDs(t, r, "")
	}
}

func TestNoCheckPassesOnAPOMThatItDidNotRead(t *testing.T) {
	b := stocked(t)
	pom := b.artifact("maven", "pkg:maven/g/a@1?type=pom", files{"a-1.pom": "<project/>"})
	pom.Files[0].Role, pom.Licenses = core.Metadata, nil
	r := b.scan(pom)[0]
	wantCheck(t, r, core.CheckVulnerabilities, core.Inapplicable, "only its metadata")
	wantCheck(t, r, core.CheckLicenses, core.Inapplicable, "only its metadata")
	wantCheck(t, r, core.CheckSecrets, core.Passed, "")
}
