package exporter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/digests"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/trust/bundle"
	"github.com/pratique/pratique/internal/trust/dossier"
	"github.com/pratique/pratique/internal/trust/weights"
)

const (
	// packingFolder holds the packed forms while their bundle is written. They can be made again, so none is kept.
	packingFolder = "packing"
	// minPacked is the size of the smallest file that is worth a trial.
	minPacked = 1 << 20
)

// packer makes the packed forms of one export. Its Path gives those and the store's blobs.
type packer struct {
	store.Reader
	dir   string
	forms *store.Blobs
	// sound says of each base that has been read whether it is free of rot.
	sound map[digest.Digest]bool
}

func (p *packer) Path(d digest.Digest) string {
	if _, ok := p.forms.Has(d); ok {
		return p.forms.Path(d)
	}
	return p.Reader.Path(d)
}

// isSound reads a base once in an export. A difference from a damaged one would fail only after it had crossed.
func (p *packer) isSound(ctx context.Context, base digest.Digest) bool {
	if _, known := p.sound[base]; !known {
		p.sound[base] = store.CheckForRot(ctx, p.Reader, base) == nil
	}
	return p.sound[base]
}

// pack makes the form of a blob.
func (p *packer) pack(ctx context.Context, packed bundle.Packed) (form bundle.Blob, err error) {
	files, done, err := bundle.OpenWeights(p.Reader, append([]digest.Digest{packed.Digest}, packed.Bases...)...)
	defer done()
	if err != nil {
		return form, err
	}
	if p.forms, err = store.NewBlobs(p.dir); err != nil {
		return form, err
	}
	out, err := p.forms.Partial("packing")
	if err != nil {
		return form, err
	}
	defer out.Discard()
	if err := weights.Pack(ctx, out, files[0], files[1:], store.NewRotCheck(p.Reader, packed.Digest)); err != nil {
		return form, err
	}
	form.Size = out.Size()
	form.Digest, err = out.Commit()
	return form, err
}

// repack makes again the forms of a bundle that is written a second time.
func (p *packer) repack(ctx context.Context, m *bundle.Manifest) error {
	for _, packed := range m.Packed {
		if _, ok := p.forms.Has(packed.Form); ok {
			continue
		}
		form, err := p.pack(ctx, packed)
		if err == nil && form.Digest != packed.Form {
			err = fault.Refused.Errorf("a base is damaged, or this release packs it to other bytes")
		}
		if err != nil {
			return fmt.Errorf("pack the blob %s again: %w; export the bundle's requests with --whole", digests.Short(packed.Digest), err)
		}
	}
	return nil
}

func isWeights(f core.File) bool { return strings.HasSuffix(strings.ToLower(f.Path), ".safetensors") }

func hasWeights(a core.Artifact) bool { return slices.ContainsFunc(a.Files, isWeights) }

// packWeights puts packed forms in the place of the manifest's weights, where that is worth it and there is room.
// sent has the blobs that the inside is taken to have.
func (e *export) packWeights(ctx context.Context, m *bundle.Manifest, models []core.Artifact, sent map[digest.Digest]uint64) error {
	if len(models) == 0 || e.DryRun || e.site.Config.Bundle.PlainWeights {
		return nil
	}
	earlier, err := e.earlierModels(m.Epoch)
	if err != nil {
		return err
	}
	places, inside := map[digest.Digest]int{}, map[digest.Digest]bool{}
	for i, b := range m.Blobs {
		places[b.Digest] = i
	}
	for blob := range sent {
		inside[blob] = true
	}
	for _, a := range models {
		bases := e.basesOf(a, earlier, inside)
		for _, f := range a.Files {
			if i, carried := places[f.Digest]; carried && isWeights(f) && f.Size >= minPacked && !inside[f.Digest] {
				if err := e.packOne(ctx, m, i, bases); err != nil {
					return fmt.Errorf("pack %s of %s: %w", f.Path, a.Ref(), err)
				}
			}
			inside[f.Digest] = true
		}
		earlier = append(earlier, a)
	}
	return nil
}

func (e *export) packOne(ctx context.Context, m *bundle.Manifest, place int, bases []digest.Digest) error {
	blob := m.Blobs[place]
	if free, err := e.site.Store.Free(); err != nil || free < blob.Size+blob.Size/8 {
		e.unpacked++
		return err
	}
	files, done, err := bundle.OpenWeights(e.site.Store, append([]digest.Digest{blob.Digest}, bases...)...)
	defer done()
	if err != nil {
		return err
	}
	useful := slices.DeleteFunc(weights.Useful(files[0], files[1:]), func(base weights.File) bool { return !e.packer.isSound(ctx, base.Digest) })
	if worthwhile, err := weights.Worthwhile(files[0], useful); err != nil || !worthwhile {
		return err
	}
	packed := bundle.Packed{Digest: blob.Digest, Size: blob.Size}
	for _, base := range useful {
		packed.Bases = append(packed.Bases, base.Digest)
	}
	form, err := e.packer.pack(ctx, packed)
	if _, alsoAFile := e.site.Store.Has(form.Digest); err != nil || form.Size >= blob.Size || alsoAFile {
		return err
	}
	packed.Form = form.Digest
	m.Format, m.Blobs[place], m.Packed = bundle.PackedFormat, form, append(m.Packed, packed)
	return nil
}

// earlierModels lists, oldest first, the artifacts with weights that the epoch's bundles have carried.
func (e *export) earlierModels(epoch uint64) (models []core.Artifact, err error) {
	for _, b := range e.stream {
		for _, r := range b.Requests {
			if b.Epoch != epoch {
				break
			}
			d, err := dossier.LoadUnretired(e.site, r.Dossier)
			if kind := fault.KindOf(err); kind == fault.Missing || kind == fault.Integrity {
				continue // A damaged dossier of another request offers no base, and must not hold up this one.
			} else if err != nil {
				return nil, err
			}
			models = append(models, slices.DeleteFunc(d.Artifacts, func(a core.Artifact) bool { return !hasWeights(a) })...)
		}
	}
	return models, nil
}

// basesOf lists the weights, which both sides have, of the latest other version of a model or else of a model that
// its card names as its base.
func (e *export) basesOf(a core.Artifact, earlier []core.Artifact, inside map[digest.Digest]bool) (bases []digest.Digest) {
	names := []string{a.Name}
	if card, ok := a.File("README.md"); ok {
		text, _ := e.site.Store.Read(card.Digest, weights.MaxCard) // A card that cannot be read names no base.
		names = append(names, weights.BaseModels(text)...)
	}
	for _, name := range names {
		for _, old := range slices.Backward(earlier) {
			if old.Kind != a.Kind || !strings.EqualFold(old.Name, name) || old.Digest == a.Digest {
				continue
			}
			for _, f := range old.Files {
				if _, here := e.site.Store.Has(f.Digest); here && inside[f.Digest] && isWeights(f) && len(bases) < weights.MaxBases {
					bases = append(bases, f.Digest)
				}
			}
			if len(bases) > 0 {
				return bases
			}
		}
	}
	return nil
}

// needsEarlier reports whether a bundle has a difference from a blob that it does not bring itself.
func needsEarlier(m *bundle.Manifest) bool {
	brought := map[digest.Digest]bool{}
	for _, b := range m.Delivered() {
		brought[b.Digest] = true
	}
	return slices.ContainsFunc(m.Packed, func(p bundle.Packed) bool {
		return slices.ContainsFunc(p.Bases, func(base digest.Digest) bool { return !brought[base] })
	})
}
