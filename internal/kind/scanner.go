package kind

import (
	"context"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
)

// Scanner says what is in artifacts. It reads their blobs, runs nothing of them, and writes only to a scratch
// folder of its own: it cannot write the store. What it could not look at is a skipped or an errored check in
// that artifact's report, so an error means only that ctx ended or the disk is full.
type Scanner interface {
	Scan(ctx context.Context, artifacts []core.Artifact) (Scan, error)
}

// EarlyScanner is a Scanner that can start on a request while that is still being pulled.
type EarlyScanner interface {
	Scanner
	// Begin takes the databases that are current now. With afresh, nothing that an earlier session read is used.
	Begin(ctx context.Context, afresh bool) ScanSession
}

// ScanSession scans what arrives, and gives those results when it is asked about the same artifacts. Its work ends
// with the context of Begin, and the caller closes it.
type ScanSession interface {
	Scanner
	Arrivals
	Close()
}

// Arrivals hears of what a source has stored, from several goroutines, and makes none of them wait for a scan. It
// takes hints: what is not announced, or changes afterwards, is scanned once the pull is over.
type Arrivals interface {
	// Arrived announces an artifact whose content, package URL and licences are final.
	Arrived(a *core.Artifact)
	// LayerArrived announces a layer of an image of that kind.
	LayerArrived(kind string, layer digest.Digest)
}

// Scan is a scanner's answer.
type Scan struct {
	// Results has one element an artifact, in their order.
	Results []Scanned
	// Database is the advisory database that was used, or nil.
	Database *core.Database
}

// Scanned is what the scanners said of one artifact.
type Scanned struct {
	core.Report
	// Licenses adds to those that the source knew.
	Licenses []string
	// Documents holds the CycloneDX SBOMs by their path, for the importer to store.
	Documents map[string][]byte
}

// StoreSBOMs makes blobs of the documents, and lists them by their path.
func (s Scanned) StoreSBOMs(blobs *store.Blobs) (files []core.File, err error) {
	for _, path := range slices.Sorted(maps.Keys(s.Documents)) {
		sum, err := blobs.PutBytes(s.Documents[path])
		if err != nil {
			return nil, err
		}
		files = append(files, core.File{
			Path: path, Digest: sum, Size: int64(len(s.Documents[path])), Role: core.Evidence, MediaType: "application/vnd.cyclonedx+json",
		})
	}
	return files, nil
}
