package restore

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"herma/internal/backup"
	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
)

// claiming returns an archive and a zip that claim two files of a size, and end before their bytes.
func claiming(size int64) (tarred, zipped []byte) {
	var tarFile, zipFile bytes.Buffer
	m, z := archive.Manifest{Version: archive.Version}, zip.NewWriter(&zipFile)
	for _, name := range []string{"config.yaml", "large"} {
		m.Entries = append(m.Entries, archive.Entry{Path: name, Type: archive.File, Mode: 0o600, Size: size})
		must(z.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: uint64(size)}))
	}
	check(z.Close())
	manifest, w := must(json.Marshal(m)), tar.NewWriter(&tarFile)
	check(w.WriteHeader(&tar.Header{Name: archive.ManifestName, Size: int64(len(manifest))}))
	must(w.Write(manifest))
	check(w.Close())
	return must(zstd.NewWriter(nil)).EncodeAll(tarFile.Bytes(), nil), zipFile.Bytes()
}

func TestWhatWouldFillTheDiskIsRefusedBeforeItIsUnpacked(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	_, total, err := fsutil.Space(m.user)
	check(err)
	for size, isRefused := range map[int64]bool{1 << 20: false, total/2 + 1: true, math.MaxInt64: true} {
		tarred, zipped := claiming(size)
		_, ofArchive := m.try(tarred, Options{})
		_, ofZip := m.try(zipped, Options{})
		_, ofVerify := backup.Verify(t.Context(), bytes.NewReader(tarred), archive.Keys{}, t.TempDir())
		for _, err := range []error{ofArchive, ofZip, ofVerify} {
			if strings.Contains(fmt.Sprint(err), "would fill the disk") != isRefused {
				t.Errorf("two files of %d bytes: %v", size, err)
			}
		}
	}
}
