// Package harness translates a combination's modes, MCP servers and settings into each harness's own
// configuration. The evaluator and deployment use the same translation.
package harness

import (
	"encoding/json"
	"maps"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/inside/combination"
)

// KeyVariable is the variable from which a harness takes its key to the gateway.
const KeyVariable = "OPENAI_API_KEY"

// Files maps names to contents.
type Files map[string][]byte

// The names of the main files.
const (
	OpenCodeFile = "opencode.json"
	codexFile    = "config.toml"
	MiniFile     = "mini.yaml"
	SettingsFile = "settings.json"
	modesFile    = "modes.json"
	mcpFile      = "mcp.json"
)

type object = map[string]any

// Settings returns the harness's configuration for the mode in which it starts, the same bytes each time.
func Settings(c *combination.Combination, mode string) (Files, error) {
	if _, ok := c.Modes[mode]; !ok {
		return nil, fault.Usage.Errorf("%s has no mode %q", c.Name, mode)
	}
	switch c.Harness.Type {
	case combination.OpenCode:
		return openCode(c, mode), nil
	case combination.Codex:
		return codex(c, mode)
	case combination.MiniSWEAgent:
		return mini(c, mode)
	}
	return Files{
		SettingsFile: Indented(merge(c.Harness.Settings, nil)),
		modesFile:    Indented(c.Modes),
		mcpFile:      Indented(object{"mcpServers": stdioServers(c)}),
	}, nil
}

func stdioServers(c *combination.Combination) object {
	servers := object{}
	for name, p := range c.MCP {
		servers[name] = object{"command": p.Command[0], "args": p.Command[1:], "env": environment(p)}
	}
	return servers
}

// environment is never nil, since the harnesses refuse a null in its place.
func environment(p *combination.Program) map[string]string { return maps.Collect(maps.All(p.Env)) }

// merge returns base with over laid on it, table by table. It changes neither.
func merge(base, over object) object {
	merged := maps.Collect(maps.All(base))
	for key, value := range over {
		below, isTable := merged[key].(object)
		if above, ok := value.(object); ok && isTable {
			value = merge(below, above)
		}
		merged[key] = value
	}
	return merged
}

// Indented is the text of a settings file, for a value that is built of JSON values.
func Indented(v any) []byte {
	data, _ := json.MarshalIndent(v, "", "  ")
	return append(data, '\n')
}
