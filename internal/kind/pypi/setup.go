package pypi

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const pythonString = `'[^'\n]*'|"[^"\n]*"`

var (
	configComment   = regexp.MustCompile(`(^|\s)#.*`)
	stringOrComment = regexp.MustCompile(pythonString + `|#.*`)
	literalList     = regexp.MustCompile(`^[\[(](?:[\s,]|#.*|` + pythonString + `)*[\])]\s*(?:[,)#\w]|$)`)
	variableName    = regexp.MustCompile(`^(\w+)\s*[,)]`)
)

// SetupList reads one of setuptools' lists from setup.cfg and from setup.py, where that gives it as a literal, or as a
// variable that is set once to a literal. complete is false where some of it is worked out in code. Nothing is run.
func SetupList(setupCfg, setupPy []byte, key string) (lines []string, complete bool) {
	complete = true
	inConfig := regexp.MustCompile(`(?m)^` + key + `[ \t]*[=:](.*(?:\n(?:[ \t#].*|\r)?)*)`)
	if m := inConfig.FindSubmatch(append(slices.Clip(setupCfg), '\n')); m != nil {
		complete = !bytes.Contains(m[1], []byte("file:"))
		for line := range strings.Lines(configComment.ReplaceAllString(string(m[1]), "")) {
			if line := strings.TrimSpace(line); line != "" && complete {
				lines = append(lines, line)
			}
		}
	}
	script := string(setupPy)
	for _, value := range assignedTo(key, script) {
		values := []string{value}
		if m := variableName.FindStringSubmatch(value); m != nil {
			values = assignedTo(m[1], script)
			values = slices.DeleteFunc(values, func(other string) bool { return other == value })
			complete = complete && len(values) > 0 && !regexp.MustCompile(`\b`+m[1]+`(\s*\+=|\.(append|extend))`).MatchString(script)
		}
		for _, value := range values {
			literal := literalList.FindString(value)
			complete = complete && literal != ""
			for _, text := range stringOrComment.FindAllString(literal, -1) {
				if text[0] != '#' && len(text) > 2 {
					lines = append(lines, text[1:len(text)-1])
				}
			}
		}
	}
	return lines, complete
}

// maxAssignments bounds the places in a setup.py that are read for one name.
const maxAssignments = 16

// assignedTo returns the rest of a script after each assignment to a name, as a variable, an argument or a key.
func assignedTo(name, script string) (rests []string) {
	assignment := regexp.MustCompile(`\b` + name + `(?:['"]\s*:|(?:['"]\])?\s*=)\s*`)
	for _, at := range assignment.FindAllStringIndex(script, maxAssignments) {
		rests = append(rests, script[at[1]:])
	}
	return rests
}
