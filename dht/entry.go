package dht

import "time"

// MaxLifetime is the furthest that a plausible expiry lies ahead. Petals' records last minutes.
// An entry that expires later than this loses to any plausible one under the same subkey,
// or one forged record would silence a server for good.
const MaxLifetime = 30 * 24 * time.Hour
