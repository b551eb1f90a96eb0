package bucket

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/weir/weir/engine/flow"
)

type azureBucket struct {
	remote
	client *container.Client
}

func (s Settings) checkAzure(name, root string, c flow.Checker) Opener {
	client, err := container.NewClientFromConnectionString(string(s.ConnectionString), name, &container.ClientOptions{
		ClientOptions: policy.ClientOptions{
			Retry: policy.RetryOptions{MaxRetries: attempts - 1, RetryDelay: maxPause / 4, MaxRetryDelay: maxPause},
		},
	})
	if s.ConnectionString == "" {
		c.Errorf("url", `an azblob:// URL needs the key "connection_string", with that of the storage account`)
	} else if err != nil {
		c.Errorf("connection_string", "this is not a storage account's connection string: %v", err)
	}
	return func(context.Context) (Bucket, error) {
		return azureBucket{remote{"azblob://" + name + "/", root, explainAzure}, client}, nil
	}
}

func explainAzure(err error) (int, error) {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return reply.StatusCode, refused(reply.StatusCode, reply.ErrorCode)
	}
	return 0, err
}

func (b azureBucket) Put(ctx context.Context, name string, staged *os.File, size int64) error {
	return b.call(ctx, "writing", name, size, func(ctx context.Context) error {
		noneMatch := &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
		ifAbsent := &blob.AccessConditions{ModifiedAccessConditions: noneMatch}
		body := streaming.NopCloser(io.NewSectionReader(staged, 0, size))
		_, err := b.client.NewBlockBlobClient(name).Upload(ctx, body, &blockblob.UploadOptions{AccessConditions: ifAbsent})
		return err
	})
}

func (b azureBucket) Size(ctx context.Context, name string) (size int64, err error) {
	err = b.call(ctx, "looking for", name, 0, func(ctx context.Context) error {
		properties, err := b.client.NewBlobClient(name).GetProperties(ctx, nil)
		if err == nil {
			size = *properties.ContentLength
		}
		return err
	})
	return size, err
}

func (b azureBucket) List(ctx context.Context, visit func(string, int64) error) error {
	for pages := b.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &b.root}); pages.More(); {
		var page container.ListBlobsFlatResponse
		if err := b.call(ctx, "listing", b.root, 0, func(ctx context.Context) (err error) {
			page, err = pages.NextPage(ctx)
			return err
		}); err != nil {
			return err
		}
		for _, item := range page.Segment.BlobItems {
			if err := visit(*item.Name, *item.Properties.ContentLength); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b azureBucket) Read(ctx context.Context, name string, p []byte, offset int64) error {
	return b.call(ctx, "reading", name, int64(len(p)), func(ctx context.Context) error {
		span := blob.HTTPRange{Offset: offset, Count: int64(len(p))}
		reply, err := b.client.NewBlobClient(name).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: span})
		if err != nil {
			return err
		}
		return readBody(reply.Body, p)
	})
}
