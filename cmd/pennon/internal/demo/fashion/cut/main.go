// Command cut writes the embedded sample into the working directory. Its
// argument is a folder with Fashion-MNIST's files, such as the one that Debian's
// dataset-fashion-mnist installs.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
)

// examples are 3,000 to load and one to search for.
const examples = 3001

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: cut FOLDER")
	}
	err := errors.Join(
		cut(filepath.Join(os.Args[1], "train-images-idx3-ubyte.gz"), "images.idx.gz", 16, 28*28),
		cut(filepath.Join(os.Args[1], "train-labels-idx1-ubyte.gz"), "labels.idx.gz", 8, 1),
	)
	if err != nil {
		log.Fatal(err)
	}
}

func cut(from, to string, headerBytes, exampleBytes int) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	sample := make([]byte, headerBytes+examples*exampleBytes)
	if _, err := io.ReadFull(reader, sample); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(sample[4:], examples)

	var packed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	_, err = writer.Write(sample)
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	return os.WriteFile(to, packed.Bytes(), 0o644)
}
