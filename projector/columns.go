package projector

import (
	"fmt"
	"strconv"
	"strings"

	"voucherd/domain"
)

// column ties a column of a table to a field of a struct.
type column struct {
	name string
	// field points to the field. database/sql scans into it, and takes it as a parameter.
	field any
	// read and write are SQL that converts the column and the parameter, with %s in their place.
	read, write string
}

func plainColumn[T ~string | ~int64 | ~bool](name string, field *T) column {
	return column{name: name, field: field, read: "%s", write: "%s"}
}

// countColumn is a bigint that is NULL for "unlimited".
func countColumn(name string, field *domain.Count) column {
	return plainColumn(name, (*count)(field))
}

// timeColumn is a timestamptz that is NULL for "not set".
func timeColumn(name string, field *domain.Time) column {
	return plainColumn(name, (*timestamp)(field))
}

// durationColumn is an interval that is NULL for "not set".
func durationColumn(name string, field *domain.Duration) column {
	return column{
		name: name, field: field,
		read:  "coalesce(round(extract(epoch FROM %s) * 1000000), 0)::bigint",
		write: "nullif(%s::bigint, 0) * interval '1 microsecond'",
	}
}

// jsonColumn is NULL for the empty text.
func jsonColumn[T ~string](name string, field *T) column {
	return column{name: name, field: field, read: "coalesce(%s::text, '')", write: "nullif(%s::text, '')::json"}
}

// columns is a table's columns, tied to the fields of one struct.
type columns []column

func (cs columns) names() []string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = c.name
	}
	return names
}

func (cs columns) fields() []any {
	fields := make([]any, len(cs))
	for i, c := range cs {
		fields[i] = c.field
	}
	return fields
}

// selectList is SQL whose result scans into fields.
func (cs columns) selectList() string {
	values := make([]string, len(cs))
	for i, c := range cs {
		values[i] = fmt.Sprintf(c.read, c.name)
	}
	return strings.Join(values, ", ")
}

// upsert is the SQL that follows INSERT INTO and a table's name. Its parameters are fields.
func (cs columns) upsert(key string) string {
	var values, updates []string
	for i, c := range cs {
		values = append(values, fmt.Sprintf(c.write, "$"+strconv.Itoa(i+1)))
		if c.name != key {
			updates = append(updates, c.name+" = excluded."+c.name)
		}
	}
	return fmt.Sprintf("(%s) VALUES (%s) ON CONFLICT (%s) DO UPDATE SET %s",
		strings.Join(cs.names(), ", "), strings.Join(values, ", "), key, strings.Join(updates, ", "))
}
