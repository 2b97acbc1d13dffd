package points

import (
	"cmp"
	"fmt"
	"io"

	"herma/internal/base/blob"
	"herma/internal/hermes/dbcopy"
)

// A Reach finds the blobs of points. It looks at each once, however many points share it.
type Reach struct {
	Folder
	// Thorough reads every blob. Otherwise those with content only have to be there.
	Thorough bool
	// Found, if set, is called with each new blob that is sound, after those that it names.
	Found func(blob.Sum) error

	// faults has each blob that was met, with what is wrong with it or with one that it names.
	faults map[blob.Sum]error
}

// Visit goes through all that can be reached from a point, and returns the first fault. One that is not damage comes
// first, since the blobs behind it may be sound and are not known.
func (r *Reach) Visit(p *Point) error {
	if r.faults == nil {
		r.faults = map[blob.Sum]error{}
	}
	return r.each(p.Pages, func(sum blob.Sum) error {
		entries, err := r.Page(sum)
		for i := range entries {
			if fault := r.entry(&entries[i]); fault != nil {
				err = graver(err, fmt.Errorf("%s: %w", entries[i].Path, fault))
			}
		}
		return err
	})
}

// Met returns every blob that a visit has met.
func (r *Reach) Met() map[blob.Sum]bool {
	met := make(map[blob.Sum]bool, len(r.faults))
	for sum := range r.faults {
		met[sum] = true
	}
	return met
}

func graver(first, second error) error {
	if second != nil && !IsDamage(second) {
		return second
	}
	return cmp.Or(first, second)
}

func (r *Reach) each(sums []blob.Sum, look func(blob.Sum) error) (err error) {
	for _, sum := range sums {
		fault, isKnown := r.faults[sum]
		if !isKnown {
			if fault = look(sum); fault == nil && r.Found != nil {
				fault = r.Found(sum)
			}
			r.faults[sum] = fault
		}
		err = graver(err, fault)
	}
	return err
}

func (r *Reach) entry(e *Entry) error {
	if !e.HasImage() {
		return r.each(e.Blocks, r.content)
	}
	return r.each([]blob.Sum{e.Image}, func(sum blob.Sum) error {
		stored, err := getJSON[storedImage](r.Blobs, sum)
		if err != nil {
			return err
		}
		err = r.each([]blob.Sum{stored.Schema}, r.content)
		for _, pages := range stored.Pages {
			err = graver(err, r.each(pages, r.chunks))
		}
		return err
	})
}

func (r *Reach) chunks(page blob.Sum) error {
	chunks, err := getJSON[[]dbcopy.Chunk](r.Blobs, page)
	for _, chunk := range chunks {
		err = graver(err, r.each([]blob.Sum{chunk.Sum}, r.content))
	}
	return err
}

func (r *Reach) content(sum blob.Sum) error {
	if _, isThere := r.Blobs.Size(sum); !isThere {
		return fmt.Errorf("%w: the blob %.12s is gone", blob.ErrDamaged, sum)
	}
	if r.Thorough {
		return r.Blobs.CopyTo(io.Discard, sum)
	}
	return nil
}
