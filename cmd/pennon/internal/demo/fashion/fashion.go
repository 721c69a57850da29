// Package fashion embeds a sample of Fashion-MNIST: small grey photos of
// Zalando's clothes, each with its kind. LICENSE has the credit and the terms.
package fashion

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"errors"
	"fmt"
	"io"
)

//go:generate go run ./cut /usr/share/datasets/fashion-mnist

// Pixels is the size of a photo, 28 by 28.
const Pixels = 28 * 28

// The sample is in the dataset's own format, IDX, whose header is a magic
// number and then each dimension, four bytes apiece.
var (
	//go:embed images.idx.gz
	images []byte
	//go:embed labels.idx.gz
	labels []byte
)

var names = [...]string{"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"}

// An Item is one example. Its ID is its place in the training set.
type Item struct {
	ID    int64
	Label int32
	Photo []byte
}

// Name is what the dataset calls the item's label.
func (item Item) Name() string { return names[item.Label] }

// Items returns the sample in the order of its IDs, which start at 0.
func Items() ([]Item, error) {
	photos, photosErr := unpack(images, 3)
	kinds, kindsErr := unpack(labels, 1)
	if err := errors.Join(photosErr, kindsErr); err != nil {
		return nil, fmt.Errorf("read the embedded sample: %w", err)
	}
	items := make([]Item, len(kinds))
	for i, kind := range kinds {
		items[i] = Item{int64(i), int32(kind), photos[i*Pixels : (i+1)*Pixels]}
	}
	return items, nil
}

func unpack(file []byte, dimensions int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, reader, int64(4+4*dimensions)); err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
