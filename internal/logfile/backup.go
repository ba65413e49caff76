package logfile

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// BackupSummary says what a backup has found in the log, and what it has added to the folder.
type BackupSummary struct {
	Summary
	// File is the path of the new file, or empty if none was written.
	File  string
	Added int64
	// Replaced says that the new file stands in for those that were missing or damaged.
	Replaced bool
}

// Backup adds a file with the events that the folder lacks. It adds only those that continue the
// folder's histories, so that a fault of the log never spoils a folder that could be imported.
func (j *Job) Backup(ctx context.Context, path string) (BackupSummary, error) {
	lock, err := lockFolder(path)
	if err != nil {
		return BackupSummary{}, err
	}
	defer lock.Close()
	b := &backup{joined: newJoin(), additions: sorter{compare: byArrival}}
	defer b.joined.close()
	defer b.additions.close()
	if b.folder, err = readFolder(ctx, path, b.joined, j.Observer); err != nil {
		return b.summary, err
	}
	if err := b.folder.tidy(); err != nil {
		return b.summary, err
	}
	all := survey{Job: j, newSale: newCompactSale, onEvent: b.joined.add}
	if b.summary.Summary, err = all.run(ctx); err != nil {
		return b.summary, err
	}
	if err := b.joined.eachVoucher(ctx, j.Observer, b.compare); err != nil {
		return b.summary, err
	}
	err = b.write(ctx, j.Observer)
	return b.summary, err
}

// lockFolder makes the folder if need be. The system releases the lock when the process ends.
func lockFolder(path string) (*flock.Flock, error) {
	receipts := filepath.Join(path, receiptsFolder)
	if err := os.MkdirAll(receipts, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use %s as a backup folder: %w", path, err)
	}
	lock := flock.New(filepath.Join(receipts, "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR)) // NFS locks only what is open for writing.
	locked, err := lock.TryLock()
	switch {
	case err != nil:
		return nil, fmt.Errorf("lock %s: %w", path, err)
	case !locked:
		return nil, fmt.Errorf("another backup into %s is running; this one has written nothing", path)
	}
	return lock, nil
}

type backup struct {
	folder    *folder
	joined    *join
	additions sorter
	summary   BackupSummary
	// saved counts the folder's events.
	saved int64
	// related says that the folder and the log have a voucher in common, and agree on it.
	related bool
}

// compare picks the events of one voucher that are to be added.
func (b *backup) compare(voucherID string, slots iter.Seq[*slot]) error {
	v := voucherBackup{backup: b, chain: newChain()}
	for s := range slots {
		if err := v.add(s); err != nil {
			return err
		}
	}
	b.related = b.related || v.inFolder && v.inLog && !v.diverged
	if v.lacking.count > 0 {
		b.summary.Faults.addf("%s has events that the log lacks: %s of voucher %s", b.folder.path, v.lacking, voucherID)
	}
	if v.stopped != nil {
		b.summary.Faults.addf("%v; from there on nothing of this voucher is added", v.stopped)
	}
	return nil
}

type voucherBackup struct {
	*backup
	chain           *chain
	arrival         int64
	inFolder, inLog bool
	// lacking are the versions that only the folder has.
	lacking  versionRange
	diverged bool
	// stopped says why the rest of the voucher cannot be added.
	stopped error
}

func (v *voucherBackup) add(s *slot) error {
	saved, logged := len(s.inFiles) > 0, len(s.inLog) > 0
	v.inFolder, v.inLog = v.inFolder || saved, v.inLog || logged
	if saved {
		v.saved++
	}
	if s.passedOverBy != nil {
		return nil
	}
	if !logged {
		v.lacking.add(s.version)
	}
	if v.stopped == nil {
		v.stopped = v.follow(s)
	}
	if saved || v.stopped != nil {
		return nil //nolint:nilerr // It is reported with the voucher, and the others go on.
	}
	it := s.first()
	v.arrival = max(v.arrival, it.arrival)
	it.arrival = v.arrival
	return v.additions.add(it)
}

func (v *voucherBackup) follow(s *slot) error {
	it := s.first()
	if missed := s.missingFromLog(); missed != nil && len(s.inLog) > 0 {
		v.diverged = true
		return fmt.Errorf("the log has diverged from the backup: version %d of voucher %s at %s is not the event in %s",
			s.version, it.VoucherID, v.joined.placeOf(s.inLog[0]), v.joined.placeOf(missed))
	}
	if len(it.Data) >= maxLineBytes {
		return fmt.Errorf("%s: version %d of voucher %s is longer than a file's line may be", v.joined.placeOf(it), s.version, it.VoucherID)
	}
	if err := v.chain.add(it); err != nil {
		return fmt.Errorf("%s: %w", v.joined.placeOf(it), err)
	}
	return nil
}

func (b *backup) write(ctx context.Context, observer Observer) (err error) {
	faults := &b.summary.Faults
	foreignLog := b.saved > 0 && b.summary.Events > 0 && !b.related
	if foreignLog {
		faults.addFirst(fmt.Sprintf("%s and the log have no history in common, so nothing is added; is it another deployment's?", b.folder.path))
	}
	label := backupLabel{At: time.Now().UTC().Truncate(time.Second), Total: b.saved + b.additions.count}
	logIsWhole := !faults.Any()
	for _, lost := range b.folder.lost {
		faults.addFirst(lost.cause.Error())
		if logIsWhole {
			label.Replaces = append(label.Replaces, lost.number)
		}
	}
	if !logIsWhole {
		label.Total = max(label.Total, b.folder.total)
	}
	isFirst := b.folder.latest == 0 && logIsWhole
	hasNews := b.additions.count > 0 || len(label.Replaces) > 0 || isFirst
	if foreignLog || !hasNews {
		return nil
	}
	b.summary.File, err = b.folder.addFile(ctx, &b.additions, label, observer)
	b.summary.Added, b.summary.Replaced = b.additions.count, len(label.Replaces) > 0
	return err
}
