package eval

import "testing"

func TestTheTitleIsTheFirstLineHoweverLinesEnd(t *testing.T) {
	for _, task := range []string{"# Mend it\n\nNow.", "\uFEFF# Mend it\r\n\r\nNow.", "\rMend it\r\rNow.\r"} {
		if got := titleOf(tidyTask(task)); got != "Mend it" {
			t.Errorf("%q has the title %q", task, got)
		}
	}
}
