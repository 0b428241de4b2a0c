package fetch_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/fetch"
	"github.com/pratique/pratique/internal/dev/testkit"
)

func TestLargeFilesComeInRangesWhateverGoesWrongWithOne(t *testing.T) {
	noise := testkit.Noise(1, 33<<20)
	serve := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(noise[len(r.URL.Path):]))
	}
	for name, mishap := range map[string]http.HandlerFunc{
		"nothing":        serve,
		"a cut":          func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"the whole file": func(w http.ResponseWriter, r *http.Request) { r.Header.Del("Range"); serve(w, r) },
		"a short range": func(w http.ResponseWriter, r *http.Request) {
			start, _, _ := strings.Cut(r.Header.Get("Range"), "-")
			r.Header.Set("Range", start+"-"+strings.TrimPrefix(start, "bytes="))
			serve(w, r)
		},
	} {
		var mu sync.Mutex
		var leaked atomic.Bool
		dice := rand.New(rand.NewPCG(1, 2))
		storage, ranges := script(t, func(w http.ResponseWriter, r *http.Request) {
			leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
			mu.Lock()
			handler := []http.HandlerFunc{mishap, serve, serve, serve, serve, serve}[dice.IntN(6)]
			mu.Unlock()
			handler(w, r)
		})
		url, redirects := script(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, storage+r.URL.Path, http.StatusFound)
		})
		c := client(t, plain)
		var wg sync.WaitGroup
		for _, path := range []string{"/a", "/ab"} { // two files, which share the buffers
			wg.Go(func() {
				want := noise[len(path):]
				d := fetch.Download{URL: url + path, Header: http.Header{"Authorization": {"secret"}}, Size: int64(len(want)), Digest: digest.FromString(want)}
				if _, _, err := c.Download(t.Context(), d); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
		if wg.Wait(); leaked.Load() || name == "nothing" && (redirects.Load() != 2 || ranges.Load() != 18) {
			t.Errorf("%s: %d redirects, %d ranges, credentials sent on: %v", name, redirects.Load(), ranges.Load(), leaked.Load())
		}
	}
}

func TestAnAddressThatIsGoodForOneRangeIsNotStormed(t *testing.T) {
	noise := testkit.Noise(1, 128<<20)
	var refusals atomic.Int32
	storage, _ := script(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("signed") != r.Header.Get("Range") {
			refusals.Add(1)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(noise[len(r.URL.Path):]))
	})
	hub, resolves := script(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, storage+r.URL.Path+"?signed="+r.Header.Get("Range"), http.StatusFound)
	})
	c := client(t, plain)
	for _, path := range []string{"/a", "/ab"} {
		want := noise[len(path):]
		_, _, err := c.Download(t.Context(), fetch.Download{URL: hub + path, Size: int64(len(want)), Digest: digest.FromString(want)})
		testkit.Check(t, err)
	}
	if resolves.Load() != 3 || refusals.Load() > 9 {
		t.Errorf("two files took %d resolves and %d refusals", resolves.Load(), refusals.Load())
	}
}

// downloadThree fetches three large files at once.
func downloadThree(t *testing.T, serve func(w http.ResponseWriter, r *http.Request, content string)) {
	noise := testkit.Noise(1, 33<<20)
	url, _ := script(t, func(w http.ResponseWriter, r *http.Request) { serve(w, r, noise[len(r.URL.Path):]) })
	c := client(t, plain)
	var wg sync.WaitGroup
	for _, path := range []string{"/a", "/ab", "/abc"} {
		wg.Go(func() {
			want := noise[len(path):]
			_, _, err := c.Download(t.Context(), fetch.Download{URL: url + path, Size: int64(len(want)), Digest: digest.FromString(want)})
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestALargeFileEndsBeforeTheThirdStarts(t *testing.T) {
	const rangesOfAFile = 9
	var mu sync.Mutex
	asked, whole := map[string]int{}, 0
	downloadThree(t, func(w http.ResponseWriter, r *http.Request, content string) {
		mu.Lock()
		if asked[r.URL.Path]++; asked[r.URL.Path] == rangesOfAFile {
			whole++
		}
		if len(asked)-whole > 2 {
			t.Errorf("three files are under way: %v", asked)
		}
		mu.Unlock()
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	})
}

func TestAServerWithoutRangesStillGetsAConnectionForEachFile(t *testing.T) {
	var started atomic.Int32
	all := make(chan struct{})
	downloadThree(t, func(w http.ResponseWriter, _ *http.Request, content string) {
		w.(http.Flusher).Flush()
		if started.Add(1) == 3 {
			close(all)
		}
		select {
		case <-all:
		case <-time.After(time.Minute):
			t.Error("a file waits for the others to end")
		}
		_, _ = io.WriteString(w, content)
	})
}
