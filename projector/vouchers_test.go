package projector

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/jmoiron/sqlx"

	"voucherd/domain"
)

// termFields returns the field of each term by its name in Go.
func termFields(v *domain.Voucher) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(&v.Terms).Elem().Fields() {
		if field.Tag.Get("json") != "-" {
			fields[field.Name] = value
		}
	}
	return fields
}

func TestEveryTermHasAColumn(t *testing.T) {
	var voucher domain.Voucher
	for name, value := range termFields(&voucher) {
		isTiedToIt := func(c column) bool { return reflect.ValueOf(c.field).Pointer() == value.Addr().Pointer() }
		if !slices.ContainsFunc(voucherColumns(&voucher), isTiedToIt) {
			t.Errorf("voucherColumns lacks the term %s", name)
		}
	}
}

func TestTheMigrationsMakeExactlyTheProjectedColumns(t *testing.T) {
	t.Parallel()
	var migrated []string
	must(t, newStore(t).db.Select(&migrated, `SELECT c.relname || '.' || a.attname FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
		WHERE c.oid IN (`+projectedTableOIDs+`) AND a.attnum > 0 AND NOT a.attisdropped`, liveSchema))
	projected := projectedColumns()
	slices.Sort(migrated)
	slices.Sort(projected)
	wantRows(t, "the columns", migrated, projected)
}

func TestEveryTermSurvivesPostgres(t *testing.T) {
	t.Parallel()
	store := newStore(t)
	// The first round inserts, and the others update. In the last, every term is zero.
	for round := range 3 {
		want := domain.Voucher{ID: "sale", Tally: domain.Tally{At: 1}}
		if round < 2 {
			fillTerms(t, &want, round)
		}
		must(t, store.transact(t.Context(), nil, func(tx *sqlx.Tx) error { return writeVoucher(t.Context(), tx, liveSchema, &want) }))
		got, err := store.Vouchers(t.Context(), domain.VoucherQuery{Limit: 10})
		if err != nil || !slices.Equal(got, []domain.Voucher{want}) {
			t.Fatalf("round %d: %v\n got %#v\nwant %#v", round, err, got, want)
		}
	}
}

// fillTerms gives each term a value that differs from the other terms' and from the last round's.
func fillTerms(t *testing.T, v *domain.Voucher, round int) {
	number := int64(round+1) * 1_000_000_000_001
	for name, value := range termFields(v) {
		number++
		switch {
		case name == "Beacon":
			value.Set(reflect.ValueOf(domain.Beacon{Chain: fmt.Sprint("chain", round), PublicKey: fmt.Sprint("key", round), Genesis: -number, Period: -2 * number}))
		case value.CanInt():
			value.SetInt(number)
		case name == "Metadata":
			value.SetString(`{"n":"` + domain.ID(number).String() + `"}`)
		case value.Kind() == reflect.String:
			value.SetString(name + domain.ID(number).String())
		case value.Kind() == reflect.Bool:
			value.SetBool(round == 0)
		default:
			t.Fatalf("teach this test the type of the term %s", name)
		}
	}
}
