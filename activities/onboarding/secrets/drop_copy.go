package secrets

import "context"

// DropCopy deletes the copy of the generated values, and leaves Vault as it is.
func (k Keeper) DropCopy(ctx context.Context) error {
	_, err := k.owned().Remove(ctx, k.copySecret(nil))
	return err
}
