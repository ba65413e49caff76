package logfile

import (
	"cmp"
	"hash/maphash"
	"slices"
)

var hashSeed = maphash.MakeSeed()

// table maps keys to values, and keeps only a 64-bit hash of each key. Its buckets are nearly full,
// where a large Go map may be half empty.
type table[K comparable, V any] map[uint16][]tableEntry[V]

type tableEntry[V any] struct {
	value V
	hash  uint64
}

func (t table[K, V]) find(key K) (hash uint64, index int, found bool) {
	hash = maphash.Comparable(hashSeed, key)
	index, found = slices.BinarySearchFunc(t[uint16(hash)], hash, func(entry tableEntry[V], hash uint64) int {
		return cmp.Compare(entry.hash, hash)
	})
	return hash, index, found
}

func (t table[K, V]) get(key K) (value V, found bool) {
	hash, index, found := t.find(key)
	if !found {
		return value, false
	}
	return t[uint16(hash)][index].value, true
}

func (t table[K, V]) set(key K, value V) {
	hash, index, found := t.find(key)
	bucket := t[uint16(hash)]
	if found {
		bucket[index].value = value
		return
	}
	if len(bucket) == cap(bucket) { // Append would double it.
		bucket = append(make([]tableEntry[V], 0, len(bucket)+len(bucket)/8+2), bucket...)
	}
	t[uint16(hash)] = slices.Insert(bucket, index, tableEntry[V]{value, hash})
}
