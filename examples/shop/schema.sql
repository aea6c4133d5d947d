CREATE TABLE users (
  name text PRIMARY KEY,
  password_hash text NOT NULL
);
CREATE TABLE sessions (
  token_hash text PRIMARY KEY,
  customer text NOT NULL REFERENCES users
);
CREATE TABLE stock (
  sku text PRIMARY KEY,
  quantity integer NOT NULL
);
CREATE TABLE orders (
  id text PRIMARY KEY,
  customer text NOT NULL,
  sku text NOT NULL REFERENCES stock,
  quantity integer NOT NULL,
  total integer NOT NULL,
  currency text NOT NULL,
  status text NOT NULL,
  charge_id text NOT NULL,
  created_at timestamptz NOT NULL
);
