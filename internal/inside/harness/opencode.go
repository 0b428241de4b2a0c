package harness

import (
	_ "embed"
	"strings"

	"github.com/pratique/pratique/internal/inside/combination"
)

//go:embed hook.js
var openCodeHook []byte

func openCode(c *combination.Combination, start string) Files {
	models, agents, servers := object{}, object{}, object{}
	for alias, m := range c.Models {
		models[alias] = object{"limit": object{"context": m.Context, "output": m.Output}}
	}
	for name, mode := range c.Modes {
		agent := object{"mode": "primary", "model": "gateway/" + mode.Model, "permission": openCodePermission(c, mode)}
		if mode.Prompt != "" {
			agent["prompt"] = mode.Prompt
		}
		agents[name] = agent
	}
	for name, p := range c.MCP {
		servers[name] = object{"type": "local", "command": p.Command, "environment": environment(p)}
	}
	ours := object{
		"model": "gateway/" + combination.AgentCode, "default_agent": start, "agent": agents, "mcp": servers,
		"autoupdate": false, "share": "disabled", "enabled_providers": []string{"gateway"},
		"provider": object{"gateway": object{
			"npm": "@ai-sdk/openai-compatible", "models": models,
			"options": object{"baseURL": GatewayURL, "apiKey": "{env:" + KeyVariable + "}"},
		}},
	}
	files := Files{"hook.js": openCodeHook}
	theirs, _ := c.Harness.Settings["plugin"].([]any)
	ours["plugin"] = append([]any{"file://" + SettingsDir + "/hook.js"}, theirs...)
	files[OpenCodeFile] = Indented(merge(c.Harness.Settings, ours))
	return files
}

// In OpenCode's patterns a star crosses folders, so they allow a little more than the mode's. Policy is exact.
var openCodePattern = strings.NewReplacer("**/*", "*", "**/", "*", "**", "*")

func openCodePermission(c *combination.Combination, mode combination.Mode) object {
	answer := func(tool string) string {
		if mode.Has(tool) {
			return "allow"
		}
		return "deny"
	}
	edit := object{"*": "deny"}
	for _, pattern := range mode.EditPaths {
		edit[openCodePattern.Replace(pattern)] = answer(combination.ToolEdit)
	}
	permission := object{"edit": edit, "bash": answer(combination.ToolShell)}
	for tool, class := range map[string]string{
		"read": combination.ToolRead, "glob": combination.ToolRead, "grep": combination.ToolRead, "list": combination.ToolRead,
		"external_directory": combination.ToolRead, "webfetch": combination.ToolWeb, "websearch": combination.ToolWeb,
	} {
		permission[tool] = answer(class)
	}
	for name := range c.MCP {
		permission[name+"_*"] = answer(combination.ToolMCP)
	}
	return permission
}
