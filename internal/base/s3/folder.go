package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"herma/internal/base/lists"
)

// maxListed bounds a listing, which a server could make endless.
const maxListed = 2_000_000

// Folder is the small objects below one prefix. It is safe for concurrent use.
type Folder struct{ root object }

// OpenFolder readies s3://bucket or s3://bucket/prefix, without connecting.
func OpenFolder(url string, getenv func(string) string) (*Folder, error) {
	o, err := locate(url, getenv)
	if err != nil {
		return nil, err
	}
	o.key = strings.TrimLeft(strings.TrimRight(o.key, "/")+"/", "/") // empty, or with one slash at its end
	return &Folder{*o}, nil
}

// URL is the address of a name in the folder.
func (f *Folder) URL(name string) string { return scheme + f.root.bucket + "/" + f.root.key + name }

func (f *Folder) object(name string) *object {
	return &object{f.root.client, f.root.bucket, f.root.key + name}
}

// List returns the names that start with the prefix, without it.
func (f *Folder) List(ctx context.Context, prefix string) ([]string, error) {
	listed, err := f.ListSizes(ctx, prefix)
	return lists.Map(listed, func(l Listed) string { return l.Name }), err
}

// Listed is an object in a listing.
type Listed struct {
	Name string
	Size int64
}

// ListSizes is List with the size of each object.
func (f *Folder) ListSizes(ctx context.Context, prefix string) ([]Listed, error) {
	var names []Listed
	o := f.object(prefix)
	pages := s3.NewListObjectsV2Paginator(o.client, &s3.ListObjectsV2Input{Bucket: &o.bucket, Prefix: &o.key})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("list", f.URL(prefix), err)
		}
		for _, found := range page.Contents {
			if name, ok := strings.CutPrefix(aws.ToString(found.Key), o.key); ok {
				names = append(names, Listed{name, aws.ToInt64(found.Size)})
			}
		}
		if len(names) > maxListed {
			return nil, fmt.Errorf("%s holds over %d objects", f.URL(prefix), maxListed)
		}
	}
	return names, nil
}

// Read returns an object of at most limit bytes. The error of a missing one is fs.ErrNotExist.
func (f *Folder) Read(ctx context.Context, name string, limit int64) ([]byte, error) {
	body, err := f.object(name).open(ctx)
	if errors.As(err, new(*types.NoSuchKey)) {
		return nil, fmt.Errorf("%s: %w", f.URL(name), fs.ErrNotExist)
	}
	if err != nil {
		return nil, explain("download", f.URL(name), err)
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		err = fmt.Errorf("it is over the %d bytes expected", limit)
	}
	return data, explain("download", f.URL(name), err)
}

// Write stores an object, whole or not at all.
func (f *Folder) Write(ctx context.Context, name string, data []byte) error {
	return explain("upload to", f.URL(name), f.object(name).upload(ctx, bytes.NewReader(data), int64(len(data))))
}

// Delete removes an object, if it is there.
func (f *Folder) Delete(ctx context.Context, name string) error {
	o := f.object(name)
	_, err := o.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key})
	return explain("delete", f.URL(name), err)
}
