package points

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"herma/internal/backup/archive"
	"herma/internal/base/blob"
	"herma/internal/base/s3"
	"herma/internal/base/statefile"
)

// In a bucket, the points of a home lie under points/v1/HOME/GENERATION/. A generation has its key in keyObject, and
// packs that are numbered from 1. A pack is a tar of blobs and then points, compressed and encrypted to that key.
const (
	remoteFolder     = "points/v1/"
	keyObject        = "key.age"
	packSuffix       = ".pack"
	generationLayout = "2006-01-02-150405.000Z"
	// A pack ends once it holds packSize bytes before compression.
	packSize = 32 << 20
)

// A Generation is one week's uploads, which need nothing from any other.
type Generation struct {
	// Name is HOME/TIME.
	Name    string    `json:"name"`
	Started time.Time `json:"started"`
	// Recipient is the public half of its key. herma does not keep the other half.
	Recipient string `json:"recipient"`
	Packs     int    `json:"packs"`
	// Last is the newest point in it.
	Last string `json:"last"`
}

// An Uploader adds points to a generation. After an error it is of no more use.
type Uploader struct {
	Generation
	bucket *s3.Folder
	reach  Reach
	sent   map[string]bool
}

// StartGeneration makes a key, and uploads it encrypted to the recipients. A key of its own spares each pack the
// second that a passphrase takes.
func StartGeneration(ctx context.Context, bucket *s3.Folder, home string, now time.Time, to []age.Recipient) (Generation, error) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return Generation{}, err
	}
	name := home + "/" + now.UTC().Format(generationLayout)
	g := Generation{Name: name, Started: now, Recipient: key.Recipient().String()}
	var sealed bytes.Buffer
	err = archive.Encrypt(&sealed, to, func(out io.Writer) error {
		_, err := fmt.Fprintln(out, key)
		return err
	})
	if err != nil {
		return g, err
	}
	return g, bucket.Write(ctx, g.object(keyObject), sealed.Bytes())
}

func (g *Generation) object(name string) string { return remoteFolder + g.Name + "/" + name }

// IsWhole reports whether the bucket still has the generation's key and all of its packs.
func (g *Generation) IsWhole(ctx context.Context, bucket *s3.Folder) (bool, error) {
	names, err := bucket.List(ctx, g.object(""))
	return len(names) > g.Packs, err
}

// NewUploader goes on with a generation. It sends nothing again that its last point has.
func (f Folder) NewUploader(bucket *s3.Folder, g Generation) *Uploader {
	u := &Uploader{Generation: g, bucket: bucket, reach: Reach{Folder: f}, sent: map[string]bool{}}
	if last, err := f.Load(g.Last); err == nil && u.reach.Visit(last) != nil {
		u.reach = Reach{Folder: f}
	}
	return u
}

// Upload sends a point, after those from before its wipes.
func (u *Uploader) Upload(ctx context.Context, p *Point) error {
	for _, w := range p.Wipes {
		for _, name := range w.Holders() {
			before, err := u.reach.Load(name)
			if err != nil || u.sent[name] || before.Number >= p.Number {
				continue
			}
			// A point that the user has deleted, or that is damaged, does not hold up the newer ones.
			if err := u.Upload(ctx, before); err != nil && !IsDamage(err) {
				return err
			}
		}
	}
	var members []packMember
	var size int
	var failure error
	u.reach.Found = func(sum blob.Sum) error {
		if failure != nil {
			return failure
		}
		data, err := u.reach.Blobs.Get(sum)
		if err != nil {
			return err
		}
		members, size = append(members, packMember{sum.String(), data}), size+len(data)
		if size >= packSize {
			failure = u.send(ctx, members)
			members, size = nil, 0
		}
		return failure
	}
	if err := u.reach.Visit(p); err != nil {
		u.reach = Reach{Folder: u.reach.Folder} // it has met blobs that were not sent
		return err
	}
	data, err := statefile.Encode(p, anyText)
	if err == nil {
		err = u.send(ctx, append(members, packMember{p.Name(), data}))
	}
	if err == nil {
		u.sent[p.Name()], u.Last = true, p.Name()
	}
	return err
}

type packMember struct {
	name string
	data []byte
}

func (u *Uploader) send(ctx context.Context, members []packMember) error {
	recipient, err := age.ParseX25519Recipient(u.Recipient)
	if err != nil {
		return err
	}
	var pack bytes.Buffer
	fill := func(out io.Writer) error { return writePack(out, members) }
	if err := archive.Encrypt(&pack, []age.Recipient{recipient}, fill); err != nil {
		return err
	}
	// The hash keeps a pack from replacing one that was sent just before a crash, and that nobody counted.
	name := fmt.Sprintf("%08d-%.8s%s", u.Packs+1, blob.Of(pack.Bytes()), packSuffix)
	if err := u.bucket.Write(ctx, u.object(name), pack.Bytes()); err != nil {
		return err
	}
	u.Packs++
	return nil
}

func writePack(out io.Writer, members []packMember) error {
	compressed, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return err
	}
	files := tar.NewWriter(compressed)
	for _, m := range members {
		if err := files.WriteHeader(&tar.Header{Name: m.name, Mode: 0o600, Size: int64(len(m.data))}); err != nil {
			return err
		}
		if _, err := files.Write(m.data); err != nil {
			return err
		}
	}
	return cmp.Or(files.Close(), compressed.Close())
}
