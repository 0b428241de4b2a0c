package fetch

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/store"
)

// MaxSize is the largest file that is downloaded. The Hugging Face Hub allows 500 GB.
const MaxSize = 1 << 40

// Download says where a file is and what the upstream claims of it.
type Download struct {
	URL    string
	Header http.Header
	// Name is how progress and errors call the file.
	Name string
	// Size is 0 where it is not known. Limit then caps the file, and defaults to MaxSize.
	Size, Limit int64
	// Digest is the SHA-256, where known. A blob that the store has is not fetched again.
	Digest digest.Digest
	// Hashes are the upstream's other hashes.
	Hashes []Hash
	// Transport replaces the client's own, for a protocol that adds its authentication around it.
	Transport http.RoundTripper

	encoding *encoding
}

// Hash is one hash that an upstream gives.
type Hash struct {
	Name string
	New  func() hash.Hash
	Hex  string
}

// Progress is told how far each download is.
type Progress interface {
	// Start announces a file; size is 0 where unknown. update gets the bytes so far, and done is called once.
	Start(name string, size int64) (update func(int64), done func())
}

// Download puts a file into the store. It becomes a blob only when its size and every hash hold; a mismatch is a
// fault.Integrity. Callers may start any number at once: the client lets Parallel of them run.
func (c *Client) Download(ctx context.Context, d Download) (digest.Digest, int64, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return "", 0, ctx.Err()
	}
	d.Name = cmp.Or(d.Name, redactText(d.URL))
	sum, size, err := c.downloadOnce(ctx, d)
	if err != nil {
		return "", 0, fmt.Errorf("download %s: %w", d.Name, err)
	}
	return sum, size, nil
}

func (c *Client) download(ctx context.Context, d Download) (digest.Digest, int64, error) {
	if d.Size < 0 || d.Size > cmp.Or(d.Limit, MaxSize) {
		return "", 0, d.tooLarge()
	}
	// The lock comes first, so that a second downloader of one blob finds it done.
	p, err := c.blobs.Partial(d.key())
	if err != nil {
		return "", 0, err
	}
	defer p.Close()
	if size, ok := c.blobs.Has(d.Digest); ok {
		return d.Digest, size, c.checkHeld(d, size)
	}
	if free, err := c.blobs.Free(); err == nil && d.Size-p.Size() > free {
		return "", 0, fmt.Errorf("no space: it needs %s and the store's disk has %s free; make room and run this again",
			humanize.IBytes(uint64(d.Size-p.Size())), humanize.IBytes(uint64(free)))
	}
	resumed := p.Size() > 0
	d.encoding = guessEncoding(d)
	err = c.fill(ctx, d, p)
	if resumed && fault.KindOf(err) == fault.Integrity { // what an earlier run left may be the bad part
		if err = p.Reset(); err == nil {
			err = c.fill(ctx, d, p)
		}
	}
	if d.encoding.met && fault.KindOf(err) == fault.Integrity {
		d.encoding.unpack = !d.encoding.unpack
		if err = p.Reset(); err == nil {
			err = c.fill(ctx, d, p)
		}
	}
	if err != nil {
		if !d.resumable() || fault.KindOf(err) == fault.Integrity {
			p.Discard()
		}
		return "", 0, err
	}
	sum, err := p.Commit()
	return sum, p.Size(), err
}

// resumable says whether a hash would show up two halves of different files.
func (d Download) resumable() bool { return d.Digest != "" || len(d.Hashes) > 0 }

func (d Download) key() string {
	switch {
	case d.Digest != "":
		return d.Digest.String()
	case len(d.Hashes) > 0:
		return d.Hashes[0].Name + d.Hashes[0].Hex
	}
	return rand.Text()
}

func (d Download) tooLarge() error {
	return fmt.Errorf("the file is over the limit of %s", humanize.IBytes(uint64(cmp.Or(d.Limit, MaxSize))))
}

func (c *Client) checkHeld(d Download, size int64) error {
	f, err := c.blobs.Open(d.Digest)
	if err != nil {
		return err
	}
	defer f.Close()
	sums, err := d.startHashes(f)
	if err != nil {
		return err
	}
	return d.check(d.Digest, size, sums)
}

// fill goes on for as long as attempts get further than any before.
func (c *Client) fill(ctx context.Context, d Download, p *store.Partial) error {
	update := func(int64) {}
	if c.Progress != nil {
		var done func()
		update, done = c.Progress.Start(d.Name, d.Size)
		defer done()
	}
	for failures, furthest := 0, p.Size(); ; {
		err := c.attempt(ctx, d, p, update)
		if failures++; p.Size() > furthest && d.resumable() {
			failures, furthest = 0, p.Size()
		}
		if !errors.Is(err, errCut) || failures >= c.attempts || ctx.Err() != nil {
			return err
		}
	}
}

func (c *Client) attempt(ctx context.Context, d Download, p *store.Partial, update func(int64)) error {
	body, err := c.open(ctx, d, p)
	if err != nil {
		return err
	}
	defer body.Close()
	sums, err := d.startHashes(p.Bytes())
	if err != nil {
		return err
	}
	most := cmp.Or(d.Size, d.Limit, MaxSize)
	rest := io.LimitReader(cutReader{body}, most-p.Size()+1)
	if _, err := p.ReadFrom(io.TeeReader(rest, io.MultiWriter(sums, &counter{p.Size(), update}))); err != nil {
		return err
	}
	if d.Size == 0 && p.Size() > most {
		return errors.Join(d.tooLarge(), p.Reset())
	}
	return cmp.Or(ctx.Err(), d.check(p.Digest(), p.Size(), sums)) // an interrupted file is short, not wrong
}

// open asks for what p lacks, and empties p where the server starts from the beginning.
func (c *Client) open(ctx context.Context, d Download, p *store.Partial) (io.ReadCloser, error) {
	if d.Size > 0 && p.Size() >= d.Size {
		return http.NoBody, nil
	}
	req, err := newRequest(ctx, d.URL, d.Header)
	if err != nil {
		return nil, err
	}
	offset, client := p.Size(), HTTP(cmp.Or(d.Transport, c.Transport()))
	// A range of a packed answer cannot be unpacked.
	whole := !d.resumable() || d.encoding.met && d.encoding.unpack
	large := !whole && d.Size-offset >= largeFile
	endTurn := func() {}
	if large {
		if endTurn, err = c.awaitTurn(ctx); err != nil {
			return nil, err
		}
	}
	defer func() { endTurn() }()
	_, oneRange := c.oneRange.Load(req.URL.Host)
	switch {
	case whole:
	case large && !oneRange:
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+rangeSize-1))
	case offset > 0:
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	resp, err := do(client, req)
	if err == nil && labelledGzip(resp) {
		d.encoding.met = true
		if d.encoding.unpack {
			return c.openPacked(ctx, d, p, resp)
		}
	}
	switch {
	case req.Header.Get("Range") != "" && Status(err) == http.StatusRequestedRangeNotSatisfiable:
		return http.NoBody, nil
	case err != nil:
		return nil, err
	case resp.StatusCode != http.StatusPartialContent:
		err = p.Reset()
	case checkRange(resp, offset) != nil:
		err = errors.Join(fmt.Errorf("%w: %w", errCut, checkRange(resp, offset)), p.Reset())
	case rangeEnd(resp) < d.Size:
		rest := c.rest(ctx, client, req.URL.Host, resp, rangeEnd(resp), d.Size)
		rest.endTurn, endTurn = endTurn, func() {}
		return rest, nil
	}
	if err != nil {
		return nil, errors.Join(err, resp.Body.Close())
	}
	return resp.Body, nil
}

// openPacked starts the file again from an answer that must be unpacked, and asks again if that is only a range.
func (c *Client) openPacked(ctx context.Context, d Download, p *store.Partial, resp *http.Response) (io.ReadCloser, error) {
	if err := p.Reset(); err != nil {
		return nil, errors.Join(err, resp.Body.Close())
	}
	if resp.StatusCode == http.StatusPartialContent && resp.Request.Header.Get("Range") != "" {
		_ = resp.Body.Close()
		return c.open(ctx, d, p)
	}
	return unpacked(resp.Body)
}

func checkRange(resp *http.Response, offset int64) error {
	got := resp.Header.Get("Content-Range")
	if resp.StatusCode != http.StatusPartialContent || !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", offset)) || rangeEnd(resp) <= offset {
		return fmt.Errorf("the server sent the range %q", got)
	}
	return nil
}

// rangeEnd is where the next range starts. A server may send more or less than it was asked for.
func rangeEnd(resp *http.Response) int64 {
	var first, last int64
	_, _ = fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d", &first, &last)
	return last + 1
}

type hashes []hash.Hash

func (h hashes) Write(p []byte) (int, error) {
	for _, sum := range h {
		sum.Write(p)
	}
	return len(p), nil
}

func (d Download) startHashes(soFar io.Reader) (sums hashes, err error) {
	for _, h := range d.Hashes {
		sums = append(sums, h.New())
	}
	if len(sums) > 0 {
		_, err = io.Copy(sums, soFar)
	}
	return sums, err
}

func (d Download) check(got digest.Digest, size int64, sums hashes) error {
	const cure = "the upstream or something on the way changed it"
	switch {
	case d.Size > 0 && size > d.Size:
		return fault.Integrity.Errorf("the file is longer than the stated %s bytes; %s", humanize.Comma(d.Size), cure)
	case size < d.Size:
		return fault.Integrity.Errorf("the file is %s bytes short of the stated size; %s", humanize.Comma(d.Size-size), cure)
	case d.Digest != "" && got != d.Digest:
		return fault.Integrity.Errorf("the file's hash is %s, not the stated %s; %s", got, d.Digest, cure)
	}
	for i, h := range d.Hashes {
		if got := hex.EncodeToString(sums[i].Sum(nil)); !strings.EqualFold(got, h.Hex) {
			return fault.Integrity.Errorf("the file's %s hash is %s, not the stated %s; %s", h.Name, got, h.Hex, cure)
		}
	}
	return nil
}

type counter struct {
	n      int64
	update func(int64)
}

func (c *counter) Write(p []byte) (int, error) {
	c.n += int64(len(p))
	c.update(c.n)
	return len(p), nil
}
