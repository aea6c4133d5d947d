package http1

// Load implements [proto.Spooled].
func (x *Exchange) Load() error {
	if err := x.Request.Body.Load(); err != nil || x.Response == nil {
		return err
	}
	return x.Response.Body.Load()
}

// Release implements [proto.Spooled].
func (x *Exchange) Release() {
	x.Request.Body.Spooled.Release()
	if x.Response != nil {
		x.Response.Body.Spooled.Release()
	}
}
