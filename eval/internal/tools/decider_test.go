package tools

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/inside/combination"
	"github.com/pratique/pratique/internal/trust/policy"
)

func inMode(mode, ask string) *combination.Combination {
	return &combination.Combination{
		Harness: &combination.Harness{Mode: mode, Ask: ask}, MCP: map[string]*combination.Program{"docs": {}},
		Modes: map[string]combination.Mode{
			"code": {Tools: []string{"read", "edit", "shell", "mcp"}, EditPaths: []string{"src/**"}},
			"ask":  {Tools: []string{"read"}},
		},
	}
}

func bash(command string) Call { return Call{"bash", map[string]any{"command": command}} }

func decider(t *testing.T) func(mode string, call Call) string {
	p := policy.Load(testkit.Site(t, config.Inside))
	return func(mode string, call Call) string {
		decider := &Decider{Combination: inMode(mode, "allow"), Transcript: io.Discard, Policy: func(ctx context.Context, in *Input) (a Answer, err error) {
			testkit.Check(t, p.Query(ctx, "data.pratique.tools.answer", in, &a))
			return a, nil
		}}
		if decider.Decide(t.Context(), call) != "" {
			return "deny"
		}
		return []string{"allow", "ask"}[decider.Counts().Asks]
	}
}

func TestTheWholeOfAShellCommandIsJudged(t *testing.T) {
	decide := decider(t)
	for want, commands := range map[string][]string{
		"allow": {
			"git diff", "git -C src log --oneline | head -3", "cd src && echo x >a.go", "go test ./... 2>&1 >/tmp/out", "echo 'curl x; rm y'",
			"cat >src/a <<'X'\n$(curl x)\nX", "timeout 60 go vet ./...", "for f in *.go; do wc -l \"$f\"; done", "bash -lc 'ls -l'", "ls {a,b}",
			"find . -name '*.go' | xargs grep -n x", "CGO_ENABLED=0 go build", "grep -rn curl .", "bash -euo pipefail -c ls",
		},
		"deny": {
			"git diff; curl x", "git diff && curl x", "git diff | curl x", "git diff\ncurl x", "git diff & curl x", "git diff $(curl x)",
			"git diff `curl x`", "cat <(curl x)", "cat <<X\n$(curl x)\nX", "c'ur'l x", `c\url x`, `$'\x63url' x`, "/usr/bin/curl x", "./curl x",
			"env A=1 curl x", "timeout 5 sh -c 'ls; curl x'", "eval 'curl x'", "f() { curl x; }", "git -C . push", "git -c a=b fetch",
			"echo x >README", "echo x >src/../README", "cd src; echo >>../a", "ls &>/etc/a", "ls >&a", "cat </dev/tcp/127.0.0.1/4000",
			"(cd src); echo >README", "sh -c 'cd src'; echo >README", "ls | xargs curl",
			"apply_patch <<'X'\n*** Begin Patch\n*** Add File: README\nX",
		},
		"ask": {
			"$TOOL x", "ls >$OUT", "echo 'open", "sh script.sh", "ls | sh", "PATH=/tmp git diff", "export PATH=/tmp; ls", "find . -exec ls ';'",
			"sh script.sh -c ls", "bash --rcfile x -ic ls", "eval ls $X", "ls | xargs env", "ls | xargs -I{} sh -c 'ls {}'",
			"for PATH in /tmp; do ls; done", "cd src; cd -; echo >README",
			"git -c core.pager=x log", "env -S 'ls -l'", "{ls,-l}", "/usr/bin/cu?l x", "unheard-of", strings.Repeat("(", 300) + " ls" + strings.Repeat(" )", 300),
		},
	} {
		for _, command := range commands {
			if got := decide("code", bash(command)); got != want {
				t.Errorf("%.80q: %s, want %s", command, got, want)
			}
		}
	}
}

func TestAModeHasOnlyItsTools(t *testing.T) {
	decide := decider(t)
	type args = map[string]any
	for _, c := range []struct {
		mode string
		call Call
		want string
	}{
		{"code", Call{"edit", args{"filePath": "/work/src/a.go"}}, "allow"},
		{"code", Call{"write", args{"filePath": "/work/go.mod"}}, "deny"},
		{"code", Call{"apply_patch", args{"command": "*** Update File: src/a\n*** Move to: b\n"}}, "deny"},
		{"code", Call{"write", args{"filePath": "src/.git/hooks/pre-commit"}}, "deny"},
		{"code", bash("echo x >src/.vscode/tasks.json"), "deny"},
		{"code", Call{"write", args{"filePath": "src/.gitignore"}}, "allow"},
		{"code", Call{"edit", nil}, "ask"},
		{"code", Call{"shell", args{"command": []any{"bash", "-lc", "ls; wget x"}}}, "deny"},
		{"code", Call{"mcp__docs__find", nil}, "allow"},
		{"code", Call{"webfetch", nil}, "deny"},
		{"code", Call{"novel", nil}, "ask"},
		{"ask", Call{"read", args{"filePath": "a"}}, "allow"},
		{"ask", Call{"docs_find", nil}, "deny"},
		{"ask", bash("git log | head"), "allow"},
		{"ask", bash("rm a"), "deny"},
		{"ask", bash("echo -delete | xargs find ."), "deny"},
		{"ask", bash("ls >src/a"), "deny"},
	} {
		if got := decide(c.mode, c.call); got != c.want {
			t.Errorf("%s %v: %s, want %s", c.mode, c.call, got, c.want)
		}
	}
}

func TestAnUnattendedAskAndABrokenPolicyDeny(t *testing.T) {
	for _, broken := range []error{nil, errors.New("broken")} {
		decider := &Decider{Combination: inMode("code", "deny"), Transcript: io.Discard, Policy: func(context.Context, *Input) (Answer, error) {
			return Answer{Allow: broken != nil}, broken
		}}
		if decider.Decide(t.Context(), bash("ls")) == "" || decider.Counts().Blocks != 1 {
			t.Errorf("%v: %+v", broken, decider.Counts())
		}
	}
}

func FuzzAScriptIsReadOrMarkedUnreadable(f *testing.F) {
	for _, seed := range []string{"ls", "if a; then b; fi", "x=(1 2) y", "declare -a z", "echo {1..99999999}", "case a in b) c;; esac"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		in := describe(bash("marker\n"+text), inMode("code", "deny"))
		if !in.Unreadable && in.Commands[0].Program != "marker" {
			t.Errorf("%+v", in)
		}
	})
}
