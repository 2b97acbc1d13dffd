// Package s3 reads and writes objects in S3, or in a service that speaks its protocol.
//
// Keys, region and endpoint come from the AWS_* variables alone. The SDK's own search for them is
// never used, because it contacts cloud metadata services.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"herma/internal/base/stall"
)

const (
	scheme = "s3://"
	// A larger object goes up in parts, of which S3 takes at most maxParts.
	partSize = 16 << 20
	maxParts = 10000
)

// maxSilence is how long a call may go without a byte moving. The SDK tries three times.
var maxSilence = 20 * time.Second

// IsURL reports whether a name is meant for S3.
func IsURL(name string) bool { return strings.HasPrefix(strings.ToLower(name), scheme) }

// Variables are those that are read.
var Variables = []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION",
	"AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"}

type object struct {
	client      *s3.Client
	bucket, key string
}

func locate(url string, getenv func(string) string) (*object, error) {
	bucket, key, _ := strings.Cut(url[min(len(url), len(scheme)):], "/")
	if !IsURL(url) || bucket == "" {
		return nil, fmt.Errorf("%s is not of the form s3://BUCKET/KEY", url)
	}
	keys := aws.Credentials{
		AccessKeyID:     getenv("AWS_ACCESS_KEY_ID"),
		SecretAccessKey: getenv("AWS_SECRET_ACCESS_KEY"),
		SessionToken:    getenv("AWS_SESSION_TOKEN"),
	}
	if !keys.HasKeys() {
		return nil, fmt.Errorf("%s: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"and AWS_ENDPOINT_URL for a service other than Amazon's", url)
	}
	options := s3.Options{
		Region:      cmp.Or(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION"), "us-east-1"),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
		HTTPClient:  awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { stall.Limit(t, maxSilence) }),
		// Other vendors lack the newer checksums. An archive has its own.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if endpoint := cmp.Or(getenv("AWS_ENDPOINT_URL_S3"), getenv("AWS_ENDPOINT_URL")); endpoint != "" {
		options.BaseEndpoint, options.UsePathStyle = &endpoint, true
	}
	return &object{s3.New(options), bucket, key}, nil
}

// Check finds what is wrong with an address or the variables, without connecting.
func Check(url string, getenv func(string) string) error {
	_, err := locate(url, getenv)
	return err
}

// ErrNoSuchKey is Open's error for an object that is not there.
var ErrNoSuchKey = errors.New("the server says NoSuchKey")

// Open starts to download s3://bucket/key.
func Open(ctx context.Context, url string, getenv func(string) string) (io.ReadCloser, error) {
	o, err := locate(url, getenv)
	if err != nil {
		return nil, err
	}
	if o.key == "" {
		return nil, fmt.Errorf("%s names a bucket: add the name of a backup", url)
	}
	body, err := o.open(ctx)
	if errors.As(err, new(*types.NoSuchKey)) {
		return nil, fmt.Errorf("download %s: %w", url, ErrNoSuchKey)
	}
	return body, explain("download", url, err)
}

func (o *object) open(ctx context.Context) (io.ReadCloser, error) {
	out, err := o.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &o.bucket, Key: &o.key})
	if err != nil {
		return nil, err
	}
	return out.Body, nil
}

// Upload stores content at s3://bucket/key, whole or not at all.
func Upload(ctx context.Context, url string, getenv func(string) string, content io.ReaderAt, size int64) error {
	o, err := locate(url, getenv)
	if err != nil {
		return err
	}
	return explain("upload to", url, o.upload(ctx, content, size))
}

func (o *object) upload(ctx context.Context, content io.ReaderAt, size int64) error {
	if size > partSize {
		return o.uploadInParts(ctx, content, size)
	}
	_, err := o.client.PutObject(ctx,
		&s3.PutObjectInput{Bucket: &o.bucket, Key: &o.key, Body: io.NewSectionReader(content, 0, size)})
	return err
}

func (o *object) uploadInParts(ctx context.Context, content io.ReaderAt, size int64) (err error) {
	upload, err := o.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &o.bucket, Key: &o.key})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil { // parts that are left behind are billed
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			defer cancel()
			_, _ = o.client.AbortMultipartUpload(ctx,
				&s3.AbortMultipartUploadInput{Bucket: &o.bucket, Key: &o.key, UploadId: upload.UploadId})
		}
	}()
	var parts []types.CompletedPart
	for at, step := int64(0), max(partSize, size/maxParts+1); at < size; at += step {
		number := int32(len(parts) + 1)
		part, err := o.client.UploadPart(ctx, &s3.UploadPartInput{Bucket: &o.bucket, Key: &o.key, UploadId: upload.UploadId,
			PartNumber: &number, Body: io.NewSectionReader(content, at, min(step, size-at))})
		if err != nil {
			return err
		}
		parts = append(parts, types.CompletedPart{ETag: part.ETag, PartNumber: &number})
	}
	_, err = o.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: &o.bucket, Key: &o.key,
		UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts}})
	return err
}

// explain cuts the SDK's chain of request ids down to the service's answer.
func explain(action, url string, err error) error {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return fmt.Errorf("%s %s: the server says %s", action, url,
			strings.TrimSuffix(answer.ErrorCode()+": "+answer.ErrorMessage(), ": "))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%s %s: the server was silent for %s: check the network and AWS_ENDPOINT_URL", action, url, maxSilence)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", action, url, err)
	}
	return nil
}
