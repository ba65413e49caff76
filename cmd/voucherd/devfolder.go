package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"voucherd/internal/atomicfile"
)

// dev leaves these files in its data folder, where the other commands find them by --data.
const (
	keysFile      = "keys.json"
	addressesFile = "addresses.json"
)

// devKeys are generated once for a folder.
type devKeys struct {
	AdminKey    string `json:"admin_key"`
	ServiceKey  string `json:"service_key"`
	JWTSecret   string `json:"jwt_secret"`
	StaffSecret string `json:"staff_secret"`
}

func loadDevKeys(dir string) (devKeys, error) {
	var keys devKeys
	path := filepath.Join(dir, keysFile)
	switch err := readJSON(path, &keys); {
	case errors.Is(err, fs.ErrNotExist):
		keys = devKeys{AdminKey: "admin-" + rand.Text(), ServiceKey: "service-" + rand.Text(), JWTSecret: rand.Text() + rand.Text()}
	case err != nil || keys.StaffSecret != "":
		return keys, err
	}
	keys.StaffSecret = rand.Text() + rand.Text() // A folder of the first release has the other keys.
	return keys, writeJSON(path, keys)
}

func readDevAddresses(dir string) (addresses storeFlags, err error) {
	if err = readJSON(filepath.Join(dir, addressesFile), &addresses); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("--data: no `voucherd dev` is running on %s", dir)
	}
	return addresses, err
}

func readJSON[T any](path string, value *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged (%w); delete it and it is made again", path, err)
	}
	return nil
}

func writeJSON[T any](path string, value T) error {
	return atomicfile.Write(path, func(file io.Writer) error {
		encoder := json.NewEncoder(file)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}
