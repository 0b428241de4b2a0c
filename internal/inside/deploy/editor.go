package deploy

import (
	"path"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/inside/catalog"
	"github.com/pratique/pratique/internal/inside/harness"
)

const (
	editorContainer = "editor"
	// editorProgram is this program, as the editor's container and the harness's see it.
	editorProgram = "/pratique/import"
	// editorData is code-server's folder. The settings of the machine, within it, go over a person's own.
	editorData      = "/pratique/editor"
	editorExtension = "formulahendry.acp-client"
	// editorUser is code-server's own. The harness has it too, so that each can change the other's files.
	editorUser = 1000
)

// editor adds the settings with which editors start a track's harness, and the pod in which they hold.
func (p *planner) editor(tx *store.Tx, d Deployed) error {
	image, err := p.latestImage(tx, func(e *catalog.Entry) (bool, error) { return path.Base(e.Artifact.Name) == "code-server", nil })
	if err != nil {
		return err
	}
	if own, _ := named(at(p.base[editorFile], "spec", "containers"), editorContainer)["image"].(string); own != "" {
		image = own
	}
	command := harness.ACPCommand(d.c)
	if command == nil {
		if image != "" {
			p.warn("%s gets no editor, since a harness of the type %s does not speak the Agent Client Protocol", d.Name, d.c.Harness.Type)
		}
		return nil
	}
	dir := "editors/" + d.Track
	p.editorSettings(dir, d)
	if image == "" {
		if p.base[editorFile] != nil {
			p.warn("%s gets no editor's pod; import an image of code-server, or name one in the base's %s", d.Name, editorFile)
		}
		return nil
	}
	defaults, err := p.codeServer(image)
	if err != nil {
		return err
	}
	pod, err := p.harnessPod(tx, d, d.c.Harness.Mode, merge(defaults, p.base[editorFile], editorLink(d, command)))
	if pod == nil || err != nil {
		return err
	}
	p.addConfigMap("editor-"+d.Track, p.cluster.SandboxNamespace, "settings.json="+dir+"/code-server.json")
	return p.addPodTemplate(dir+"/pod.yaml", "editor-"+d.Track, pod)
}

// editorSettings name only the relay, so nothing that an editor can set has a part in the policy.
func (p *planner) editorSettings(dir string, d Deployed) {
	name := "Pratique (" + d.Name + ")"
	agent := object{"command": editorProgram, "args": []string{"guard", "connect", guardDir + "/" + guardFile}, "env": object{}}
	p.files[dir+"/zed.json"] = harness.Indented(object{"agent_servers": object{name: merge(agent, object{"type": "custom"})}})
	p.files[dir+"/jetbrains.json"] = harness.Indented(object{"agent_servers": object{name: agent}})
	p.files[dir+"/code-server.json"] = harness.Indented(object{
		"acp.agents": object{name: agent}, "acp.autoApprovePermissions": "ask", "acp.defaultWorkingDirectory": harness.WorkTree,
	})
}

// codeServer is the part of an editor's pod that the base may change.
func (p *planner) codeServer(image string) (object, error) {
	mirror, err := p.mirror()
	if err != nil {
		return nil, err
	}
	gallery := mirror.String() + "/vsix"
	env := envList(map[string]string{
		"EXTENSIONS_GALLERY": `{"serviceUrl": "` + gallery + `/gallery", "resourceUrlTemplate": "` +
			gallery + `/resource/{publisher}/{name}/{version}/{path}"}`,
		// A program that the agent runs can write to .git, and the editor runs git unasked. These go over the repository's settings.
		"GIT_CONFIG_COUNT": "2",
		"GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": "/dev/null",
		"GIT_CONFIG_KEY_1": "core.fsmonitor", "GIT_CONFIG_VALUE_1": "false",
	})
	// The pod starts without the extension too, and the log says why it is missing.
	const script = `code-server --user-data-dir ` + editorData + ` --install-extension ` + editorExtension + `
exec code-server --user-data-dir ` + editorData + ` --auth password --bind-addr 0.0.0.0:8080 --disable-telemetry --disable-update-check ` + harness.WorkTree
	return object{"spec": object{
		"securityContext": object{"runAsUser": editorUser, "runAsGroup": editorUser, "fsGroup": editorUser},
		"containers": []any{
			object{"name": "harness", "env": envList(map[string]string{"HOME": "/tmp"})},
			object{
				"name": editorContainer, "image": image, "securityContext": confined(), "workingDir": harness.WorkTree,
				"command": []any{"sh", "-c", script}, "env": env, "ports": []any{object{"name": "http", "containerPort": 8080}},
			},
		},
		"volumes": []any{object{"name": "editor-data", "emptyDir": object{}}},
	}}, nil
}

// editorLink has the harness's container wait for editors, and gives the editor's container the work tree and the relay.
func editorLink(d Deployed, command []string) object {
	listen, fill := []any{editorProgram, "guard", "listen", "--"}, placeholders(d.c, d.c.Harness.Mode)
	for _, word := range command {
		listen = append(listen, literal(fill.Replace(word)))
	}
	program := object{"name": "hook", "mountPath": editorProgram, "subPath": "hook", "readOnly": true}
	return object{"spec": object{
		"containers": []any{
			object{"name": "harness", "command": listen, "args": nil, "volumeMounts": []any{program}},
			object{"name": editorContainer, "volumeMounts": []any{
				program,
				object{"name": "work", "mountPath": harness.WorkTree},
				object{"name": "guard", "mountPath": guardDir, "readOnly": true},
				object{"name": "editor-data", "mountPath": editorData},
				object{"name": "editor-settings", "mountPath": editorData + "/Machine", "readOnly": true},
			}},
		},
		"volumes": []any{object{"name": "editor-settings", "configMap": object{"name": "editor-" + d.Track}}},
	}}
}
