package deploy

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pratique/pratique/internal/base/digests"
	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/inside/admission"
	"github.com/pratique/pratique/internal/inside/combination"
	"github.com/pratique/pratique/internal/inside/harness"
	"github.com/pratique/pratique/internal/trust/policy"
)

const (
	// KeyVariable is where the guard finds its key to the gateway.
	KeyVariable = "PRATIQUE_GATEWAY_KEY"
	guardFile   = "guard.json"
	guardDir    = "/pratique/guard"
)

// harnesses adds each track's settings for each mode, the guard's file with the tool policy, and the pod that joins them.
func (p *planner) harnesses(tx *store.Tx) error {
	rules := policy.Load(p.site)
	if err := rules.Check(); err != nil {
		return err
	}
	for _, d := range p.Combinations {
		dir, gateway := "harness/"+d.Track, p.cluster.Gateway
		if d.Track == canary && p.apart() {
			gateway = p.cluster.CanaryGateway
		}
		p.files[dir+"/"+guardFile] = harness.Indented(harness.Guarded{Combination: d.c, Gateway: gateway, Policy: rules.Files()})
		p.addConfigMap("guard-"+d.Track, p.cluster.SandboxNamespace, dir+"/"+guardFile)
		for _, mode := range sortedKeys(d.c.Modes) {
			if err := p.mode(tx, d, mode); err != nil {
				return err
			}
		}
		if err := p.editor(tx, d); err != nil {
			return err
		}
		if len(d.c.Agents) > 0 {
			p.files[dir+"/AGENTS.md"] = d.c.Agents
		}
		p.files[dir+"/harness.json"] = harness.Indented(object{
			"type": d.c.Harness.Type, "artifact": d.c.Harness.Artifact, "image": d.c.Harness.Image, "mode": d.c.Harness.Mode,
			"command": d.c.Harness.Command, "arguments": harness.Arguments(d.c), "env": variables(d.c, d.c.Harness.Mode), "deployed": d,
			"annotations": object{admission.CombinationKey: d.Combination},
		})
	}
	return nil
}

func (p *planner) mode(tx *store.Tx, d Deployed, mode string) error {
	files, err := harness.Settings(d.c, mode)
	if err != nil {
		return err
	}
	name := modeName(d, mode)
	var paths []string
	for _, file := range sortedKeys(files) {
		paths = append(paths, path.Join("harness", d.Track, "modes", mode, file))
		p.files[paths[len(paths)-1]] = files[file]
	}
	p.addConfigMap(name, p.cluster.SandboxNamespace, paths...)
	pod, err := p.harnessPod(tx, d, mode, nil)
	if pod == nil || err != nil {
		return err
	}
	return p.addPodTemplate(path.Join("harness", d.Track, "pods", mode+".yaml"), name, pod)
}

// modeName names a mode's settings and its pod.
func modeName(d Deployed, mode string) string {
	return "harness-" + d.Track + "-" + strings.Trim(notInAName.ReplaceAllString(strings.ToLower(mode), "-"), "-")
}

func (p *planner) addPodTemplate(file, name string, pod object) error {
	return p.addResource(file, object{
		"apiVersion": "v1", "kind": "PodTemplate", "metadata": object{"name": name, "namespace": p.cluster.SandboxNamespace}, "template": pod,
	})
}

func variables(c *combination.Combination, mode string) map[string]string {
	env := harness.Variables(c, mode)
	if c.Harness.Type == combination.MiniSWEAgent {
		env["PYTHONPATH"] = harness.SettingsDir
	}
	maps.Copy(env, c.Harness.Env)
	fill := placeholders(c, mode)
	for name, value := range env {
		env[name] = fill.Replace(value)
	}
	return env
}

func placeholders(c *combination.Combination, mode string) *strings.Replacer {
	return strings.NewReplacer("{gateway}", harness.GatewayURL, "{model}", c.Modes[mode].Model, "{artifact}", harness.ArtifactDir,
		"{settings}", harness.SettingsDir+"/"+harness.SettingsFile)
}

// programsOf lists what a harness's container must hold: its image, its package and its MCP servers.
func programsOf(c *combination.Combination) []*combination.Ref {
	refs := []*combination.Ref{c.Harness.Image, c.Harness.Artifact}
	for _, name := range sortedKeys(c.MCP) {
		refs = append(refs, c.MCP[name].Artifact)
	}
	return slices.DeleteFunc(refs, func(r *combination.Ref) bool { return r == nil })
}

func isImageAlone(c *combination.Combination) bool {
	return c.Harness.Image != nil && len(programsOf(c)) == 1
}

// podFileOf names the base's file that must give a track its image. The image that the site has built for the
// combination in service cannot also be that of a canary with other programs.
func (p *planner) podFileOf(d Deployed) string {
	first := p.Combinations[0].c
	if !isImageAlone(first) && digests.Of(programsOf(first)) != digests.Of(programsOf(d.c)) {
		return canaryPodFile
	}
	return podFile
}

// harnessImage is the one that was evaluated, if that holds everything. Otherwise the site must build one, and it is
// empty until the base names that.
func (p *planner) harnessImage(tx *store.Tx, d Deployed) (string, error) {
	file := p.podFileOf(d)
	own, _ := named(at(p.base[file], "spec", "containers"), "harness")["image"].(string)
	if !isImageAlone(d.c) {
		return own, nil
	}
	if own != "" {
		p.warn("%s runs in the image that was evaluated, and not in that of the base's %s", d.Name, file)
	}
	entries, err := combination.Entries(tx, d.c.Harness.Image.Pin)
	if err != nil {
		return "", err
	}
	return p.reference(tx, &entries[0])
}

// harnessPod keeps the guard, its policy and its key in a container that the agent cannot reach. more is laid over
// the base, and under what the base cannot change.
func (p *planner) harnessPod(tx *store.Tx, d Deployed, mode string, more object) (object, error) {
	own := p.site.Config.Eval.Kubernetes
	image, err := p.harnessImage(tx, d)
	if err != nil {
		return nil, err
	}
	if own.Image == "" || image == "" {
		p.warn("%s gets no pod; that takes Pratique's image in eval.kubernetes.image, and a harness that is an image or is given one in the base's %s. "+
			"Without \"import guard serve\" beside it, the harness reaches no model", d.Name, p.podFileOf(d))
		return nil, nil
	}
	program := cmp.Or(own.Program, "/usr/local/bin/import")
	mounts := []any{
		object{"name": "work", "mountPath": harness.WorkTree},
		object{"name": "hook", "mountPath": harness.HookProgram, "subPath": "hook", "readOnly": true},
	}
	for _, dir := range harness.SettingsDirs(d.c) {
		mounts = append(mounts, object{"name": "settings", "mountPath": dir, "readOnly": true})
	}
	defaults := object{"spec": object{
		"automountServiceAccountToken": false, "enableServiceLinks": false, "restartPolicy": "Never",
		"containers": []any{object{"name": "harness", "securityContext": confined(), "workingDir": harness.WorkTree}},
		"volumes":    []any{object{"name": "work", "emptyDir": object{}}},
	}}
	return merge(defaults, p.base[podFile], p.base[p.podFileOf(d)], more, object{
		"metadata": object{"annotations": object{admission.CombinationKey: d.Combination.String()}},
		"spec": object{
			"shareProcessNamespace": false,
			"initContainers": []any{
				object{
					"name": "hook", "image": own.Image, "securityContext": confined(), "command": []any{program, "guard", "hook", "/hook/hook"},
					"volumeMounts": []any{object{"name": "hook", "mountPath": "/hook"}},
				},
				object{
					"name": "guard", "image": own.Image, "securityContext": confined(), "restartPolicy": "Always",
					"command": []any{program, "guard", "serve", guardDir + "/" + guardFile, "--mode", mode}, "env": []any{gatewayKey(KeyVariable)},
					// Without a probe the harness starts at once. The guard listens on loopback, which the kubelet cannot reach.
					"startupProbe": object{
						"exec": object{"command": []any{program, "guard", "ready"}}, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 120,
					},
					"volumeMounts": []any{object{"name": "guard", "mountPath": guardDir, "readOnly": true}},
				},
			},
			"containers": []any{object{"name": "harness", "image": image, "env": envList(variables(d.c, mode)), "volumeMounts": mounts}},
			"volumes": []any{
				object{"name": "hook", "emptyDir": object{}},
				object{"name": "settings", "configMap": object{"name": modeName(d, mode)}},
				object{"name": "guard", "configMap": object{"name": "guard-" + d.Track}},
			},
		},
	}), nil
}

func envList(env map[string]string) (list []any) {
	for _, name := range sortedKeys(env) {
		list = append(list, object{"name": name, "value": literal(env[name])})
	}
	return list
}
