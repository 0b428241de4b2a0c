// Import-scan is Pratique's scan worker. The import command starts it for one job; people have no need to.
package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/kind/helm/render"
	"github.com/pratique/pratique/internal/kind/helm/render/engine"
	"github.com/pratique/pratique/scan/call"
	"github.com/pratique/pratique/scan/trivy"
)

func main() {
	debug.SetGCPercent(100) // Package scan starts this program with the collector off.
	var err error
	switch strings.Join(os.Args[1:], " ") {
	case "job":
		err = trivy.Serve(os.Stdin, os.Stdout)
	case render.Function:
		err = call.Serve(os.Stdin, os.Stdout, engine.Render)
	default:
		fmt.Fprintln(os.Stderr, `import-scan is started by "import pull" and "import rescan"; keep it in the same folder as import`)
		os.Exit(int(fault.Usage))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(int(fault.Failed))
	}
}
