package fetch

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// A large file comes over several connections, since proxies and CDNs hold each one to a rate. Its ranges pass
// through a few buffers in order, so that it is still hashed as it streams, written once, and resumed from its end.
const (
	rangeSize = 4 << 20
	// rangeBuffers bounds the connections and the memory of all of a client's large files together.
	rangeBuffers = 8
	largeFile    = 8 * rangeSize
	// rangedAtOnce is how many files share those connections. If all did, they would all end together, and none could
	// be scanned while the others arrive.
	rangedAtOnce = 2
)

func newBuffers() chan []byte {
	buffers := make(chan []byte, rangeBuffers)
	for range rangeBuffers {
		buffers <- nil // made on first use
	}
	return buffers
}

// awaitTurn waits until a file may come in ranges. It is called before the first request, whose redirect would expire.
func (c *Client) awaitTurn(ctx context.Context) (endTurn func(), err error) {
	select {
	case c.turns <- struct{}{}:
		return func() { <-c.turns }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type part struct {
	data []byte
	err  error
	done chan struct{}
}

// ranges reads the answer to a first range, and then the rest of the file.
type ranges struct {
	first   io.ReadCloser
	buffers chan []byte
	parts   chan *part
	cancel  context.CancelFunc
	endTurn func()
	current *part
	read    int
	// refused is called if the address refuses the first further range. A later refusal means that it has expired.
	refused func()
}

// rest starts on the bytes from offset to size. It asks where the first answer came from, so that a redirect,
// which counts against a Hub's rate limit, is not followed anew for each range.
func (c *Client) rest(ctx context.Context, client *http.Client, asked string, first *http.Response, offset, size int64) *ranges {
	ctx, cancel := context.WithCancel(ctx)
	r := &ranges{first: first.Body, buffers: c.buffers, parts: make(chan *part, rangeBuffers), cancel: cancel}
	if first.Request.Response != nil { // the answer came by a redirect
		r.refused = func() { c.oneRange.Store(asked, true) }
	}
	go func() {
		defer close(r.parts)
		for ; offset < size; offset += rangeSize {
			p := &part{done: make(chan struct{})}
			select {
			case p.data = <-r.buffers:
			case <-ctx.Done():
				return
			}
			r.parts <- p
			go p.fetch(client, first.Request.Clone(ctx), offset, min(rangeSize, size-offset))
		}
	}()
	return r
}

func (p *part) fetch(client *http.Client, req *http.Request, offset, size int64) {
	defer close(p.done)
	if p.data == nil {
		p.data = make([]byte, rangeSize)
	}
	p.data = p.data[:size]
	req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+size-1))
	resp, err := do(client, req)
	if p.err = err; err != nil {
		return
	}
	defer resp.Body.Close()
	if p.err = checkRange(resp, offset); p.err == nil {
		_, p.err = io.ReadFull(resp.Body, p.data)
	}
	if p.err != nil {
		p.err = fmt.Errorf("the range at byte %d: %w", offset, p.err) // so that no io.EOF passes for the file's end
	}
}

func (r *ranges) Read(into []byte) (int, error) {
	if r.first != nil {
		n, err := r.first.Read(into)
		if err != io.EOF {
			return n, err
		}
		_ = r.first.Close()
		r.first = nil
		return n, nil
	}
	if r.current != nil && r.current.err == nil && r.read == len(r.current.data) {
		r.release()
	}
	if r.current == nil {
		r.current, r.read = <-r.parts, 0
		if r.current == nil {
			return 0, io.EOF
		}
		<-r.current.done
		if status := Status(r.current.err); r.refused != nil && status >= http.StatusBadRequest && status <= http.StatusForbidden {
			r.refused()
		}
		r.refused = nil
	}
	if r.current.err != nil {
		return 0, r.current.err
	}
	n := copy(into, r.current.data[r.read:])
	r.read += n
	return n, nil
}

func (r *ranges) release() {
	<-r.current.done
	r.buffers <- r.current.data
	r.current = nil
}

func (r *ranges) Close() error {
	defer r.endTurn()
	r.cancel()
	if r.current != nil {
		r.release()
	}
	for r.current = range r.parts {
		r.release()
	}
	if r.first != nil {
		return r.first.Close()
	}
	return nil
}
