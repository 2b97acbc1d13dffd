package points

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/go-json-experiment/json"

	"herma/internal/backup/archive"
	"herma/internal/base/blob"
	"herma/internal/hermes/dbcopy"
)

// pageLength is the usual number of items in a page.
const pageLength = 64

// An Entry is a file, a folder or a link in a point. It has no SHA256.
type Entry struct {
	archive.Entry
	// Blocks are the content of a file, in order.
	Blocks []blob.Sum `json:"blocks,omitempty"`
	// Image stands in for them in a session database, and Print is that of the image.
	Image blob.Sum `json:"image,omitzero"`
	Print blob.Sum `json:"print,omitzero"`
	// Sample has the ids of a few of its sessions, and Pruned is when Hermes last deleted old ones by itself.
	Sample []string `json:"sample,omitempty"`
	Pruned float64  `json:"pruned,omitzero"`
	// Memories counts those in a file of memories.
	Memories int64 `json:"memories,omitzero"`
}

// HasImage reports whether the entry is stored as rows.
func (e *Entry) HasImage() bool { return e.Image != blob.Sum{} }

// SameContent reports whether two entries differ in nothing but their times and heartbeats.
func (e *Entry) SameContent(other *Entry) bool {
	return e.Type == other.Type && e.Mode == other.Mode && e.Link == other.Link && e.Print == other.Print &&
		slices.Equal(e.Blocks, other.Blocks)
}

// A Put stores a blob.
type Put func([]byte) (blob.Sum, error)

func putJSON(put Put, v any) (blob.Sum, error) {
	data, err := json.Marshal(v, anyText, json.Deterministic(true))
	if err != nil {
		return blob.Sum{}, err
	}
	return put(data)
}

func getJSON[T any](blobs *blob.Store, sum blob.Sum) (v T, err error) {
	data, err := blobs.Get(sum)
	if err != nil {
		return v, err
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, fmt.Errorf("%w: %w", blob.ErrDamaged, err)
	}
	return v, nil
}

// putPages stores a list in pages. Where one ends depends on the key of its last item alone, so a change to the list
// leaves the other pages as they are.
func putPages[T any](put Put, items []T, key func(*T) []byte) (pages []blob.Sum, err error) {
	start := 0
	for i := range items {
		if crc32.ChecksumIEEE(key(&items[i]))%pageLength == 0 || i == len(items)-1 {
			page, err := putJSON(put, items[start:i+1])
			if err != nil {
				return nil, err
			}
			pages, start = append(pages, page), i+1
		}
	}
	return pages, nil
}

// PutEntries stores the entries of a point, and returns its Pages.
func PutEntries(put Put, entries []Entry) ([]blob.Sum, error) {
	for i := range entries {
		entries[i].NoteRawNames()
	}
	return putPages(put, entries, func(e *Entry) []byte { return []byte(e.Path) })
}

// Page returns the entries in one of a point's Pages.
func (f Folder) Page(sum blob.Sum) ([]Entry, error) {
	entries, err := getJSON[[]Entry](f.Blobs, sum)
	for i := range entries {
		entries[i].UseRawNames()
	}
	return entries, err
}

// PutBlocks stores the content of a file of about that size. Blocks have a fixed size, which suits files that are
// appended to or changed in place.
func (e *Entry) PutBlocks(put Put, content io.Reader, size int64) error {
	const small, large, largeFile = 64 << 10, 1 << 20, 16 << 20
	length := int64(small)
	if size > largeFile {
		length = large
	}
	e.Size, e.Blocks = 0, nil
	var block bytes.Buffer
	block.Grow(int(min(size, length)) + bytes.MinRead)
	for {
		block.Reset()
		n, err := block.ReadFrom(io.LimitReader(content, length))
		if err != nil || n == 0 {
			return err
		}
		sum, err := put(block.Bytes())
		if err != nil {
			return err
		}
		e.Size, e.Blocks = e.Size+n, append(e.Blocks, sum)
		if n < length {
			return nil
		}
	}
}

// CopyBlocks writes the content of an entry without an image.
func (f Folder) CopyBlocks(out io.Writer, e *Entry) error {
	for _, block := range e.Blocks {
		if err := f.Blobs.CopyTo(out, block); err != nil {
			return err
		}
	}
	return nil
}

// A storedImage is the blob of an Entry's Image.
type storedImage struct {
	// Schema names a dbcopy.Image, which seldom changes.
	Schema blob.Sum `json:"schema"`
	// Pages has those of each table's chunks, by the table's place in the schema.
	Pages [][]blob.Sum `json:"pages"`
}

// PutImage stores an image whose chunks are stored, as the content of the entry.
func (e *Entry) PutImage(put Put, image *dbcopy.Image) (err error) {
	var stored storedImage
	e.Size = 0
	for _, table := range image.Tables {
		pages, err := putPages(put, table.Chunks, func(c *dbcopy.Chunk) []byte { return binary.AppendVarint(nil, c.Last) })
		if err != nil {
			return err
		}
		_, size := table.Totals()
		stored.Pages, e.Size = append(stored.Pages, pages), e.Size+size
	}
	if stored.Schema, err = putJSON(put, image); err != nil {
		return err
	}
	e.Print = image.Print()
	e.Database = &archive.Database{Index: image.Index, WAL: image.WAL}
	e.Database.Sessions, _ = image.Table("sessions").Totals()
	e.Database.Messages, e.Database.Text = image.Table("messages").Totals()
	e.Image, err = putJSON(put, stored)
	return err
}

// Image reads the image of an entry that has one.
func (f Folder) Image(e *Entry) (*dbcopy.Image, error) {
	stored, err := getJSON[storedImage](f.Blobs, e.Image)
	if err != nil {
		return nil, err
	}
	image, err := getJSON[dbcopy.Image](f.Blobs, stored.Schema)
	if err != nil {
		return nil, err
	}
	for i, pages := range stored.Pages[:min(len(stored.Pages), len(image.Tables))] {
		for _, page := range pages {
			chunks, err := getJSON[[]dbcopy.Chunk](f.Blobs, page)
			if err != nil {
				return nil, err
			}
			image.Tables[i].Chunks = append(image.Tables[i].Chunks, chunks...)
		}
	}
	return &image, nil
}
