// Readmodel follows voucherd's log in JetStream, and keeps revenue by shop, currency and hour in
// Postgres. It may be killed at any moment. docs/read-models.md walks through it.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"flag"
	"log"
	"time"

	_ "github.com/lib/pq"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

//go:embed schema.sql
var schema string

// Postgres runs the statements of one string in one transaction.
const forgetEverything = `UPDATE revenue.checkpoint SET sequence = 0, stored_at = 0; TRUNCATE revenue.vouchers, revenue.ledger`

func main() {
	natsURL := flag.String("nats", nats.DefaultURL, "the `URL` of voucherd's log")
	postgresURL := flag.String("postgres", "", "the `URL` of the database for the schema revenue (default: the PG variables)")
	rebuild := flag.Bool("rebuild", false, "empty the tables, and begin at the first event")
	flag.Parse()
	log.Fatal(run(context.Background(), *natsURL, *postgresURL, *rebuild))
}

// run follows the log for good. It returns only an error that a retry would not mend.
func run(ctx context.Context, natsURL, postgresURL string, rebuild bool) error {
	connection, err := nats.Connect(natsURL, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer connection.Close()
	broker, err := jetstream.New(connection)
	if err != nil {
		return err
	}
	db, err := sql.Open("postgres", postgresURL)
	if err != nil {
		return err
	}
	defer db.Close()

	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	if rebuild {
		if _, err := db.ExecContext(ctx, forgetEverything); err != nil {
			return err
		}
	}
	for {
		err := follow(ctx, broker, db)
		if errors.Is(err, errNewerFormat) {
			return err
		}
		log.Printf("trying again in a second: %v", err)
		time.Sleep(time.Second)
	}
}
