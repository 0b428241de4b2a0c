package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const maxWindow = 256 << 20

// buffered reads a large file in few system calls, and allocates little for a small one.
func buffered(content *io.SectionReader) *bufio.Reader {
	return bufio.NewReaderSize(content, int(min(max(content.Size()/16, 4<<10), 256<<10)))
}

type format struct {
	name, magic string
	offset      int
	// inflate is set for a compressed stream. A format that is none, nor zip, tar or deb, is known and not read.
	inflate func(io.Reader) (io.ReadCloser, error)
}

var (
	zipFormat = &format{name: "zip", magic: "PK\x03\x04"}
	tarFormat = &format{name: "tar", magic: "ustar", offset: 257}
	debFormat = &format{name: "deb", magic: arMagic + "debian"}
	formats   = []*format{
		zipFormat,
		{name: "gzip", magic: "\x1f\x8b\x08", inflate: func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
		{name: "bzip2", magic: "1AY&SY", offset: 4, inflate: func(r io.Reader) (io.ReadCloser, error) {
			return io.NopCloser(bzip2.NewReader(r)), nil
		}},
		{name: "xz", magic: "\xfd7zXZ\x00", inflate: func(r io.Reader) (io.ReadCloser, error) {
			x, err := xz.NewReader(r)
			return io.NopCloser(x), err
		}},
		{name: "zstd", magic: "\x28\xb5\x2f\xfd", inflate: func(r io.Reader) (io.ReadCloser, error) {
			z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
			if err != nil {
				return nil, err
			}
			return z.IOReadCloser(), nil
		}},
		tarFormat, debFormat,
		{name: "7z", magic: "7z\xbc\xaf\x27\x1c"}, {name: "rar", magic: "Rar!\x1a\x07"}, {name: "rpm", magic: "\xed\xab\xee\xdb"},
		{name: "cab", magic: "MSCF\x00"}, {name: "squashfs", magic: "hsqs"},
		{name: "lz4", magic: "\x04\x22\x4d\x18"}, {name: "xar", magic: "xar!\x00"},
	}
	// A zip is read from its end, so one with a launch script in front has no magic. It is still what its name says.
	jarEndings = []string{".jar", ".war", ".ear", ".par"}
	zipEndings = []string{".jmod", ".zip", ".whl", ".vsix", ".pyz"}
)

// IsJar goes by the name, as Java does: whatever such a file starts with, it is opened as a zip.
func (e *Entry) IsJar() bool {
	return e.Size > 0 && slices.Contains(jarEndings, strings.ToLower(path.Ext(e.Name)))
}

func (e *Entry) format() *format {
	if e.IsJar() {
		return zipFormat
	}
	for _, f := range formats {
		if e.has(f.offset, f.magic) {
			return f
		}
	}
	if e.Size > 0 && slices.Contains(zipEndings, strings.ToLower(path.Ext(e.Name))) {
		return zipFormat
	}
	return nil
}

// IsArchive reports whether the file is an archive or compressed, even in a format that Each cannot read.
func (e *Entry) IsArchive() bool { return e.format() != nil }

// IsZip reports whether the file is a zip archive, as jars, wheels and extensions are.
func (e *Entry) IsZip() bool { return e.format() == zipFormat }

// Each visits the members of an archive, links and folders included, and not those of archives within it. A
// compressed file that is no tar has one member. A file of no known format is read as a tar of the oldest kind.
func (e *Entry) Each(visit func(*Entry) error) error {
	if e.Depth >= e.budget.Depth {
		return fmt.Errorf("%w: archives are nested more than %d deep (scan.limits.depth)", ErrLimit, e.budget.Depth)
	}
	content, err := e.Content()
	if err != nil {
		return err
	}
	switch f := e.format(); {
	case f == zipFormat:
		return e.eachInZip(content, visit)
	case f == debFormat:
		return e.eachInDeb(content, visit)
	case f == tarFormat, f == nil:
		return e.eachInTar(buffered(content), visit)
	case f.inflate == nil:
		return fmt.Errorf("the %s format is not unpacked: %w", f.name, errors.ErrUnsupported)
	default:
		stream, err := f.inflate(buffered(content))
		if err != nil {
			return err
		}
		defer stream.Close()
		return e.eachInStream(bufio.NewReader(metered{stream, e.budget}), visit)
	}
}

func (e *Entry) eachInStream(stream *bufio.Reader, visit func(*Entry) error) error {
	// Zeros at the start may be an empty tar, with or without another behind it, or the start of any other file.
	skipped, more, err := skipZeros(stream)
	if err != nil || !more && skipped > 0 {
		return err
	}
	if head, _ := stream.Peek(2 * headSize); isTar(head) {
		return e.eachInTar(stream, visit)
	}
	m := e.member(strings.TrimSuffix(path.Base(e.Name), path.Ext(e.Name)), e.Mode, 0)
	defer m.close()
	if err := errors.Join(e.budget.admit(0), m.spill(io.MultiReader(io.LimitReader(zeros{}, skipped), stream))); err != nil {
		return err
	}
	if err := m.start(io.NewSectionReader(m.content, 0, m.Size)); err != nil {
		return err
	}
	return visit(m)
}

// isTar goes by the first header's checksum where there is no magic.
func isTar(head []byte) bool {
	if len(head) < headSize {
		return false
	}
	_, err := tar.NewReader(bytes.NewReader(head)).Next()
	return !errors.Is(err, tar.ErrHeader) || bytes.HasPrefix(head[tarFormat.offset:], []byte(tarFormat.magic))
}

// eachInTar reads on past an end marker, as npm and "tar -i" do, so that nothing can lie unseen behind one.
func (e *Entry) eachInTar(stream *bufio.Reader, visit func(*Entry) error) error {
	for r := tar.NewReader(stream); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			if _, more, err := skipZeros(stream); !more {
				return err
			}
			r = tar.NewReader(stream)
			continue
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := e.visitInTar(h, r, visit); err != nil {
			return err
		}
	}
}

// skipZeros passes whole blocks of zeros, and reports whether anything else follows.
func skipZeros(stream *bufio.Reader) (skipped int64, more bool, err error) {
	for ; ; skipped += headSize {
		block, err := stream.Peek(headSize)
		switch {
		case len(bytes.TrimLeft(block, "\x00")) > 0:
			return skipped, true, nil
		case errors.Is(err, io.EOF):
			return skipped, false, nil
		case err != nil:
			return skipped, false, err
		}
		_, _ = stream.Discard(headSize) // these were peeked
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func (e *Entry) visitInTar(h *tar.Header, r io.Reader, visit func(*Entry) error) error {
	if err := e.budget.admit(h.Size); err != nil || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	// The type flag alone decides what an unpacker makes; type bits in the mode must not hide a file.
	h.Mode &= 0o7777
	m := e.member(h.Name, h.FileInfo().Mode(), h.Size)
	defer m.close()
	switch {
	case h.Typeflag == tar.TypeLink:
		m.Mode, m.Link = m.Mode|fs.ModeSymlink, h.Linkname
	case h.Typeflag == tar.TypeSymlink:
		m.Link = linkTarget(h.Name, h.Linkname)
	case m.Mode.IsRegular():
		if err := m.start(r); err != nil {
			return err
		}
	}
	return visit(m)
}

func linkTarget(name, target string) string {
	if path.IsAbs(target) {
		return target
	}
	return path.Join(path.Dir(name), target)
}

func (e *Entry) eachInZip(content *io.SectionReader, visit func(*Entry) error) error {
	z, err := zip.NewReader(content, content.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	for _, f := range z.File {
		if err := e.budget.admit(int64(f.UncompressedSize64)); err != nil {
			return err
		}
	}
	for _, f := range z.File {
		if err := e.visitInZip(f, visit); err != nil {
			return err
		}
	}
	return nil
}

// visitInZip treats whatever has bytes as a file, since Java and pip do, whatever its mode says.
func (e *Entry) visitInZip(f *zip.File, visit func(*Entry) error) error {
	m := e.member(f.Name, f.Mode(), int64(f.UncompressedSize64))
	defer m.close()
	if m.Size == 0 {
		return visit(m)
	}
	r, err := f.Open()
	if err == nil {
		defer r.Close()
		err = m.start(r)
	}
	if f.Flags&1 != 0 {
		err = errors.New("the member is encrypted")
	} else if strings.HasSuffix(f.Name, "/") {
		err = errors.New("the member is named as a folder and has bytes, which Java reads as a file's")
	}
	if m.Mode&fs.ModeSymlink != 0 {
		m.Link = linkTarget(f.Name, string(m.head))
	}
	m.Mode, m.Unreadable = m.Mode.Perm(), err
	return visit(m)
}
