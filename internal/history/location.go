package history

import (
	"context"
	"strings"
)

// CheckLocation refuses a value of --history that Open would. It touches neither a file nor the network.
func CheckLocation(location string) error {
	if location = strings.TrimSpace(location); location == "" || Off(location) || strings.EqualFold(location, "sqlite") {
		return nil
	}
	db, err := openDatabase(context.Background(), Options{Location: location})
	if err != nil {
		return err
	}
	return db.close()
}
