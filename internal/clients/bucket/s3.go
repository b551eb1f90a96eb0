package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/weir/weir/engine/flow"
)

type s3Bucket struct {
	remote
	client *s3.Client
	name   *string
}

func (s Settings) checkS3(name, root string, c flow.Checker) Opener {
	u, err := url.Parse(string(s.Endpoint))
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	valid := isHTTP && u.Host != ""
	if s.Endpoint != "" && !valid {
		c.Errorf("endpoint", `"endpoint" must be like https://host:port`)
	}
	return func(ctx context.Context) (Bucket, error) {
		options := []func(*config.LoadOptions) error{config.WithRegion(s.Region), config.WithDefaultRegion("us-east-1")}
		if s.AccessKeyID != "" {
			keys := credentials.NewStaticCredentialsProvider(
				string(s.AccessKeyID), string(s.SecretAccessKey), string(s.SessionToken))
			options = append(options, config.WithCredentialsProvider(keys))
		}
		account, err := config.LoadDefaultConfig(ctx, options...)
		if err != nil {
			return nil, err
		}
		client := s3.NewFromConfig(account, func(o *s3.Options) {
			if s.Endpoint != "" {
				o.BaseEndpoint = new(string(s.Endpoint))
			}
			if o.BaseEndpoint != nil { // other services seldom have a host for each bucket, or the newer checksums
				o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
			}
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired // a range has none
			o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) { r.MaxAttempts, r.MaxBackoff = attempts, maxPause })
		})
		return s3Bucket{remote{"s3://" + name + "/", root, explainS3}, client, &name}, nil
	}
}

func explainS3(err error) (int, error) {
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if cause, ok := errors.AsType[smithy.APIError](err); ok && answered {
		return reply.HTTPStatusCode(), refused(reply.HTTPStatusCode(), cause.ErrorCode()+": "+cause.ErrorMessage())
	}
	return 0, err
}

func (b s3Bucket) Put(ctx context.Context, name string, staged *os.File, size int64) error {
	return b.call(ctx, "writing", name, size, func(ctx context.Context) error {
		_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: b.name, Key: &name, Body: io.NewSectionReader(staged, 0, size), ContentLength: &size, IfNoneMatch: new("*"),
		})
		return err
	})
}

func (b s3Bucket) Size(ctx context.Context, name string) (size int64, err error) {
	err = b.call(ctx, "looking for", name, 0, func(ctx context.Context) error {
		head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: &name})
		if err == nil {
			size = aws.ToInt64(head.ContentLength)
		}
		return err
	})
	return size, err
}

func (b s3Bucket) List(ctx context.Context, visit func(string, int64) error) error {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: b.name, Prefix: &b.root})
	for pages.HasMorePages() {
		var page *s3.ListObjectsV2Output
		if err := b.call(ctx, "listing", b.root, 0, func(ctx context.Context) (err error) {
			page, err = pages.NextPage(ctx)
			return err
		}); err != nil {
			return err
		}
		for _, object := range page.Contents {
			if err := visit(aws.ToString(object.Key), aws.ToInt64(object.Size)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b s3Bucket) Read(ctx context.Context, name string, p []byte, offset int64) error {
	return b.call(ctx, "reading", name, int64(len(p)), func(ctx context.Context) error {
		span := fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)
		object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: b.name, Key: &name, Range: &span})
		if err != nil {
			return err
		}
		return readBody(object.Body, p)
	})
}
