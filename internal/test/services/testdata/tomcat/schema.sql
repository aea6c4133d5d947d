CREATE TABLE users (user_name text PRIMARY KEY, user_pass text NOT NULL);
CREATE TABLE user_roles (user_name text REFERENCES users, role_name text, PRIMARY KEY (user_name, role_name));
CREATE TABLE accounts (
  owner text PRIMARY KEY,
  balance numeric(12, 2) NOT NULL DEFAULT 1000 CHECK (balance >= 0),
  transfer_limit numeric(12, 2) NOT NULL DEFAULT 5000
);
CREATE TABLE transfers (
  id uuid PRIMARY KEY,
  number serial UNIQUE,
  payer text NOT NULL REFERENCES accounts,
  payee text NOT NULL REFERENCES accounts,
  amount numeric(12, 2) NOT NULL,
  booked timestamptz NOT NULL
);
CREATE TABLE outbox (
  id bigserial PRIMARY KEY,
  recipient text NOT NULL,
  message text NOT NULL,
  sent_at timestamptz
);
CREATE TABLE notices (
  id bigserial PRIMARY KEY,
  recipient text NOT NULL,
  message text NOT NULL,
  seen boolean NOT NULL DEFAULT false
);
CREATE TABLE audit_views (viewer text NOT NULL, at timestamptz NOT NULL DEFAULT now());
INSERT INTO accounts (owner) VALUES ('ann'), ('bob'), ('cat'), ('dan');
