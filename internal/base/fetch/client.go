// Package fetch is the one HTTP client. It honours the proxy variables and a private CA, retries, gives up on a
// silent connection, keeps credentials to their own host, and downloads into the store with resume.
package fetch

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/store"
)

const (
	defaultStall    = time.Minute
	defaultAttempts = 5
	defaultParallel = 8
	maxRedirects    = 10
)

// Client reaches upstreams and targets. It is safe for concurrent use.
type Client struct {
	// Progress, where set, is told of each download.
	Progress Progress

	http     *http.Client
	blobs    *store.Blobs
	attempts int
	slots    chan struct{}
	buffers  chan []byte
	turns    chan struct{}
	// oneRange holds the hosts that redirect to an address which is good only for the range first asked for.
	oneRange *sync.Map
}

// New builds the client of a state folder. Requests under a configured upstream's URL get its credentials.
func New(home string, c *config.Config, blobs *store.Blobs) (*Client, error) {
	roots, err := Roots(home, c)
	if err != nil {
		return nil, err
	}
	parallel := cmp.Or(max(c.Network.Parallel, 0), defaultParallel)
	attempts := cmp.Or(max(c.Network.Attempts, 0), defaultAttempts)
	base := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{ControlContext: beforeConnecting}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2:   false, // it would put parallel ranges on one connection
		DisableCompression:  true,  // hashes and ranges are of the bytes as stored
		MaxIdleConnsPerHost: 4 * parallel,
		IdleConnTimeout:     time.Minute,
	}
	transport := guard{
		next:      retrying(stalling{base, cmp.Or(max(c.Network.StallTimeout, 0), defaultStall)}, attempts),
		home:      home,
		plain:     c.Network.PlainHTTP,
		upstreams: c.Upstreams,
	}
	return &Client{
		http: HTTP(transport), blobs: blobs, attempts: attempts, slots: make(chan struct{}, parallel),
		buffers: newBuffers(), turns: make(chan struct{}, rangedAtOnce), oneRange: new(sync.Map),
	}, nil
}

// Roots is the certificate authorities that the client trusts: the system's and the site's own.
func Roots(home string, c *config.Config) (*x509.CertPool, error) {
	file := config.Resolve(home, c.Network.CAFile)
	roots, err := x509.SystemCertPool()
	if err != nil || file == "" {
		return roots, err
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fault.Usage.Errorf("read network.ca_file: %w", err)
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fault.Usage.Errorf("read network.ca_file: %s holds no PEM certificate", file)
	}
	return roots, nil
}

// HTTP makes an http.Client that sends no credentials on to another host or port. Go's own rule lets them
// follow a redirect to a subdomain. Nor can another machine redirect it to this one.
func HTTP(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		if Loopback(req.URL.Hostname()) && !Loopback(via[0].URL.Hostname()) {
			return fmt.Errorf("the server redirects to %s, which is this machine", req.URL.Host)
		}
		req.Header.Del("Referer")
		if !sameOrigin(req.URL, via[0].URL) {
			req.Header.Del("Authorization")
		}
		return nil
	}}
}

// Transport is the client without its following of redirects, for a library that brings its own protocol.
func (c *Client) Transport() http.RoundTripper { return c.http.Transport }

// Via returns a client that shares this one's limits and store, and sends through a transport that was built on
// Transport, for a protocol that adds its own authentication.
func (c *Client) Via(transport http.RoundTripper) *Client {
	via := *c
	via.http = HTTP(transport)
	return &via
}

// Attempts is how often a request is tried, for a caller that repeats its own uploads.
func (c *Client) Attempts() int { return c.attempts }

// Parallel is how many downloads run at once.
func (c *Client) Parallel() int { return cap(c.slots) }

// Do sends a request. A status of 400 or more is returned as a *StatusError, with the body closed.
func (c *Client) Do(req *http.Request) (*http.Response, error) { return do(c.http, req) }

func do(client *http.Client, req *http.Request) (*http.Response, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, requestError(req, err)
	}
	if resp.StatusCode >= http.StatusBadRequest {
		defer resp.Body.Close()
		return nil, statusError(req, resp)
	}
	return resp, nil
}

// Get reads a small document of at most limit bytes. header may be nil.
func (c *Client) Get(ctx context.Context, url string, header http.Header, limit int64) (body []byte, reply http.Header, err error) {
	err = c.Stream(ctx, url, header, limit, func(r io.Reader, resp *http.Response) (err error) {
		body, err = io.ReadAll(r)
		reply = resp.Header
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return body, reply, nil
}

// Stream hands read a document of at most limit bytes, counted after unpacking where the server sends it with gzip.
// If the connection is cut, read is called again from the start.
func (c *Client) Stream(ctx context.Context, url string, header http.Header, limit int64, read func(io.Reader, *http.Response) error) error {
	req, err := newRequest(ctx, url, header)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		resp, err := c.Do(req)
		if err != nil {
			return err
		}
		err = readBody(resp, limit, read)
		if err == nil {
			return nil
		}
		if !errors.Is(err, errCut) || attempt == c.attempts {
			return requestError(req, err)
		}
	}
}

func readBody(resp *http.Response, limit int64, read func(io.Reader, *http.Response) error) (err error) {
	defer resp.Body.Close()
	var body io.Reader = cutReader{resp.Body}
	if labelledGzip(resp) {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	capped := &io.LimitedReader{R: body, N: limit + 1}
	err = read(capped, resp)
	if capped.N == 0 {
		return fmt.Errorf("the answer is over the limit of %s", humanize.IBytes(uint64(limit)))
	}
	return err
}

// JSON is Get with the body decoded into v.
func (c *Client) JSON(ctx context.Context, url string, header http.Header, limit int64, v any) (http.Header, error) {
	body, reply, err := c.Get(ctx, url, header, limit)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(body, v); err != nil {
		return nil, fmt.Errorf("GET %s: the answer is not the JSON that was expected: %w", redactText(url), err)
	}
	return reply, nil
}

func newRequest(ctx context.Context, url string, header http.Header) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, fault.Usage.Errorf("%q is not a URL", redactText(url))
	}
	maps.Copy(req.Header, header)
	return req, nil
}
