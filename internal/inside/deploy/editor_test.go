package deploy

import (
	"bytes"
	"strings"
	"testing"
)

func TestAnEditorGetsThePromotedHarnessBehindItsGuard(t *testing.T) {
	const pod = "editors/stable/pod.yaml"
	d := newDesk(t)
	d.Config.Eval.Kubernetes.Image = d.Image("pratique", "1", false)
	c := d.Promote(d.Combination("small", "1"))
	p := d.plan()
	for _, file := range []string{"zed.json", "jetbrains.json", "code-server.json"} {
		d.has(p, "editors/stable/"+file, "Pratique (small-1)", `"connect"`, "/pratique/guard/guard.json")
	}
	if p.files[pod] != nil {
		t.Error("there is a pod without an editor's image")
	}

	_, editor, _ := strings.Cut(d.Image("codercom/code-server", "4", false), "/")
	d.own(editorFile, `spec: {shareProcessNamespace: true, containers: [
  {name: harness, command: [unguarded], args: [unguarded]}, {name: editor, resources: {limits: {memory: 4Gi}}}]}`)
	p = d.plan()
	d.has(p, pod, editor, c.Harness.Image.Digest.String(), "- listen", "- acp", "name: harness-stable-code", "OPENCODE_CONFIG", "memory: 4Gi",
		"https://mirror.example.org/vsix/gallery", "shareProcessNamespace: false", "!unguarded", "core.hooksPath", "core.fsmonitor")
	d.has(p, "harness/stable/pods/code.yaml", "!editor")
	if n := bytes.Count(p.files[pod], []byte(KeyVariable)); n != 1 {
		t.Errorf("%d containers have the gateway's key", n)
	}

	d.Promote(d.Combination("small", "2", "type: opencode,", `type: acp, command: ["{artifact}/agent", "$(X)"],`))
	d.has(d.plan(), pod, "- /pratique/harness/agent", "$$(X)")
	d.Promote(d.Combination("small", "3", "type: opencode,", "type: codex,"))
	if p = d.plan(); p.files["editors/stable/zed.json"] != nil || !strings.Contains(strings.Join(p.Warnings, ""), "gets no editor") {
		t.Errorf("a harness without ACP: %v", p.Warnings)
	}
}
