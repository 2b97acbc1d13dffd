package points

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"herma/internal/backup/archive"
	"herma/internal/base/blob"
	"herma/internal/base/s3"
)

const (
	// maxMember bounds a blob in a pack. SQLite allows no larger row.
	maxMember = 2 << 30
	// downloads is how many packs are fetched at once.
	downloads = 6
)

// A Stored is a generation as a bucket lists it.
type Stored struct {
	// Folder ends in a slash.
	Folder string
	Packs  []string
	bucket *s3.Folder
}

// Started is when the generation began, or zero if its name does not say.
func (g Stored) Started() time.Time {
	started, _ := time.Parse(generationLayout, path.Base(g.Folder))
	return started
}

// ListUploads returns the generations of one home, if any, newest first. The address is that of backup.upload_points, or of one
// home's folder below it.
func ListUploads(ctx context.Context, url string, getenv func(string) string) ([]Stored, error) {
	top, home, _ := strings.Cut(strings.TrimRight(url, "/")+"/", "/"+remoteFolder)
	bucket, err := s3.OpenFolder(top, getenv)
	if err != nil {
		return nil, err
	}
	names, err := bucket.List(ctx, remoteFolder+home)
	if err != nil {
		return nil, err
	}
	packs, newest := map[string][]string{}, map[string]string{}
	for _, name := range names {
		if folder, file := path.Split(remoteFolder + home + name); strings.HasSuffix(file, packSuffix) {
			packs[folder] = append(packs[folder], file)
			homeFolder, generation := path.Split(strings.TrimSuffix(folder, "/"))
			newest[homeFolder] = max(newest[homeFolder], generation)
		}
	}
	if len(newest) == 0 {
		return nil, nil
	}
	if len(newest) > 1 { // the newest may be that of a machine which has nothing yet
		text := url + " holds the points of several homes. Give one of these with --from:"
		for _, folder := range slices.Sorted(maps.Keys(newest)) {
			text += fmt.Sprintf("\n  %s  (its last week began %.10s)", bucket.URL(folder), newest[folder])
		}
		return nil, errors.New(text)
	}
	var found []Stored
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(packs))) {
		found = append(found, Stored{Folder: folder, Packs: packs[folder], bucket: bucket})
	}
	return found, nil
}

// Download puts a generation's points and blobs into a private folder. A pack that is damaged costs only the points that
// need it, and is named in the notes. A generation whose key has expired gives nothing.
func (g Stored) Download(
	ctx context.Context,
	keys archive.Keys,
	into Folder,
	progress func(done, total int64),
) (notes []string, err error) {
	key, err := g.key(ctx, keys)
	if IsDamage(err) {
		return []string{g.bucket.URL(g.Folder) + " has lost its key, and was passed over"}, nil
	}
	if err != nil {
		return nil, err
	}
	batch, err := into.Blobs.Begin(ctx, "download")
	if err != nil {
		return nil, err
	}
	defer batch.Close()
	var found []*Point
	var mu sync.Mutex
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(downloads)
	for _, name := range g.Packs {
		group.Go(func() error {
			pack, err := g.bucket.Read(ctx, g.Folder+name, maxMember)
			var more []*Point
			if err == nil {
				more, err = openPack(pack, key, batch.Put)
			}
			mu.Lock()
			defer mu.Unlock()
			progress(done.Add(1), int64(len(g.Packs)))
			if found = append(found, more...); IsDamage(err) {
				notes = append(notes, fmt.Sprintf("%s cannot be read: %v", g.bucket.URL(g.Folder+name), err))
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	err = batch.Commit()
	for _, p := range found {
		if err == nil {
			err = into.Save(p)
		}
	}
	return notes, err
}

func (g Stored) key(ctx context.Context, keys archive.Keys) ([]age.Identity, error) {
	sealed, err := g.bucket.Read(ctx, g.Folder+keyObject, 1<<20)
	if err != nil {
		return nil, err
	}
	plain, err := keys.Decrypt(bytes.NewReader(sealed))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", g.bucket.URL(g.Folder+keyObject), err)
	}
	return age.ParseIdentities(plain)
}

func openPack(pack []byte, key []age.Identity, put Put) ([]*Point, error) {
	plain, err := age.Decrypt(bytes.NewReader(pack), key...)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", blob.ErrDamaged, err)
	}
	return readPack(plain, put)
}

// readPack gives the blobs of a decrypted pack to put, and returns its points.
func readPack(in io.Reader, put Put) (found []*Point, err error) {
	decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	for files := tar.NewReader(decoder); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		var data []byte
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(files, maxMember))
		}
		if err != nil {
			return found, fmt.Errorf("%w: %w", blob.ErrDamaged, err)
		}
		if !strings.HasSuffix(header.Name, Suffix) {
			if _, err := put(data); err != nil {
				return found, err
			}
			continue
		}
		p, err := decode(data)
		if err != nil {
			return found, err
		}
		found = append(found, p)
	}
}
