package main

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pratique/pratique/internal/dev/testkit"
)

func TestATaskThatPowerShellSavedIsReadFromAFileAndFromStandardInput(t *testing.T) {
	const task = "Mend the café"
	saved := testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(task))
	for _, arg := range []string{"-", testkit.Write(t, filepath.Join(t.TempDir(), "task.md"), saved)} {
		if got, err := readTask(arg, strings.NewReader(saved)); got != task || err != nil {
			t.Errorf("--task %s gives %q, %v", arg, got, err)
		}
	}
}
