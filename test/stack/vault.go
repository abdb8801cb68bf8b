package stack

import (
	"context"
	"fmt"
	"os"

	vault "github.com/hashicorp/vault/api"
)

const (
	vaultRootToken = "vault-root-token"
	vaultUnsealKey = "vault-unseal-key"
)

// Vault keeps its data in files, not in dev mode's memory, so that it survives a restart as the others do.
const vaultConfig = `
disable_mlock      = true
disable_clustering = true
ui                 = true
storage "file" { path = %q }
listener "tcp" {
  address     = %q
  tls_disable = true
}
`

// VaultURL returns Vault's address.
func (s *Stack) VaultURL() string { return "http://" + s.address(Vault) }

// VaultToken returns Vault's root token.
func (s *Stack) VaultToken() string { return s.secret(vaultRootToken) }

// VaultClient returns a client that holds the root token.
func (s *Stack) VaultClient() (*vault.Client, error) {
	client, err := vault.NewClient(&vault.Config{Address: s.VaultURL()})
	if err != nil {
		return nil, err
	}
	client.ClearNamespace()
	client.SetToken(s.VaultToken())
	return client, nil
}

// SaveVault copies Vault's storage to an empty folder. Nothing may write to Vault meanwhile.
func (s *Stack) SaveVault(folder string) error { return os.CopyFS(folder, os.DirFS(s.path("vault"))) }

// RestoreVault restarts Vault with what SaveVault has copied.
func (s *Stack) RestoreVault(ctx context.Context, folder string) error {
	if err := s.Kill(Vault); err != nil {
		return err
	}
	if err := os.RemoveAll(s.path("vault")); err != nil {
		return err
	}
	if err := os.CopyFS(s.path("vault"), os.DirFS(folder)); err != nil {
		return err
	}
	return s.startVault(ctx)
}

func (s *Stack) startVault(ctx context.Context) error {
	if !s.Running(Vault) {
		if err := s.launchVault(ctx); err != nil {
			return err
		}
	}
	if err := s.await(ctx, Vault, answers(s.VaultURL()+"/v1/sys/seal-status")); err != nil {
		return err
	}
	if s.VaultToken() == "" {
		if err := s.initVault(ctx); err != nil {
			return fmt.Errorf("initialise Vault: %w", err)
		}
	}
	return s.await(ctx, Vault, s.unsealAndMount)
}

func (s *Stack) launchVault(ctx context.Context) error {
	if err := s.reservePorts(ctx, Vault); err != nil {
		return err
	}
	if err := os.WriteFile(s.path("vault.hcl"), fmt.Appendf(nil, vaultConfig, s.path("vault"), s.address(Vault)),
		0o600); err != nil {
		return err
	}
	return s.launch(Vault, s.daemon(ctx, Vault, "server", "-config="+s.path("vault.hcl")))
}

func (s *Stack) initVault(ctx context.Context) error {
	client, err := s.VaultClient()
	if err != nil {
		return err
	}
	// An interruption now would lose the only copy of the keys.
	keys, err := client.Sys().
		InitWithContext(context.WithoutCancel(ctx), &vault.InitRequest{SecretShares: 1, SecretThreshold: 1})
	if err != nil {
		return err
	}
	return s.update(func(st *state) {
		st.Secrets[vaultRootToken], st.Secrets[vaultUnsealKey] = keys.RootToken, keys.Keys[0]
	})
}

func (s *Stack) unsealAndMount(ctx context.Context) error {
	client, err := s.VaultClient()
	if err != nil {
		return err
	}
	if _, err := client.Sys().UnsealWithContext(ctx, s.secret(vaultUnsealKey)); err != nil {
		return err
	}
	mounts, err := client.Sys().ListMountsWithContext(ctx)
	if err != nil {
		return err
	}
	if mounts["kv/"] == nil {
		if err := client.Sys().MountWithContext(ctx, "kv", &vault.MountInput{Type: "kv-v2"}); err != nil {
			return err
		}
	}
	// A new mount refuses requests for a moment.
	_, err = client.Logical().ReadWithContext(ctx, "kv/config")
	return err
}
