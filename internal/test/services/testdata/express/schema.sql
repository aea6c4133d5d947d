CREATE TABLE users (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  name text NOT NULL UNIQUE,
  role text NOT NULL,
  salt text NOT NULL,
  password_hash text NOT NULL,
  last_sign_in timestamptz
);
CREATE TABLE products (
  name text PRIMARY KEY,
  title text NOT NULL,
  price integer NOT NULL,
  stock integer NOT NULL CHECK (stock >= 0)
);
CREATE TABLE orders (
  id uuid PRIMARY KEY,
  number serial UNIQUE,
  owner uuid NOT NULL REFERENCES users,
  item text NOT NULL REFERENCES products,
  quantity integer NOT NULL,
  total integer NOT NULL,
  status text NOT NULL DEFAULT 'open',
  created_at timestamptz NOT NULL,
  pay_by text NOT NULL,
  payment jsonb
);
CREATE TABLE order_events (
  id bigserial PRIMARY KEY,
  order_id uuid NOT NULL,
  kind text NOT NULL,
  at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO products VALUES
  ('kettle', 'Copper kettle', 3450, 40), ('teapot', 'Clay teapot', 1899, 40), ('mug', 'Tall mug', 725, 100);
