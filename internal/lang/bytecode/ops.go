package bytecode

// Op is an operation. Its operands are called A, B, C and D. Artifacts store an
// op's name, and a released op never changes: new behaviour gets a new op.
type Op uint8

// The ops, in the order of their instruction sets.
const (
	// Control. A jump's last operand is its target.

	Move        Op = iota // A = B
	Jump                  // go to A
	JumpIf                // go to B unless A is nil or false
	JumpUnless            // go to B if A is nil or false
	JumpNil               // go to B if A is nil
	JumpPresent           // go to B unless A is nil
	JumpEqual             // go to C if A equals B
	JumpUnequal           // go to C unless A equals B
	JumpLess              // go to C if A < B
	JumpAtMost            // go to C if A <= B
	JumpGreater           // go to C if A > B
	JumpAtLeast           // go to C if A >= B
	Each                  // A = the list C; B = 0
	Next                  // if list B has an element at C: A = it; C++; go to D
	Respond               // end the run with the response A
	Fail                  // raise an error whose message is A
	Finish                // end the run with its variables

	// Lists and records in registers.

	MakeList   // A = a list of the other operands
	MakeRecord // A = a record with the keys B and the other operands
	Field      // A = field C of B, or nil
	SetField   // A = B with D at the path of keys C
	Append     // add B to the end of the list in A
	Pop        // B = the last element of the list in A, which loses it
	Share      // note that the list in A now has another holder

	// Statements that leave a trace in the result.

	Ask      // raise an error if A is nil and the input has no key B
	Print    // add A to the outputs
	Expect   // note whether A is true under the id B
	Validate // note whether A is true; if not, raise an error about B and the demand C

	// Arithmetic. From here on every op is a function: A = f(B, C, D).

	Add         // B + C, or their text forms joined
	Subtract    // B - C
	Multiply    // B * C
	Modulo      // B modulo C
	Divide      // B / C
	FloorDivide // B / C, floored
	Power       // B to the power of C
	Negate      // -B
	Number      // B as a number
	Absolute    // B without its sign
	Lesser      // the lesser of B and C
	Greater     // the greater of B and C
	Round       // B to C places in mode D
	Format      // likewise, as text with exactly C places

	// Tests.

	IsEmpty    // whether B is nil or has no length
	IsBlank    // whether B is nil or white space
	IsIn       // whether the list C has B
	Contains   // whether the text or list B has C
	StartsWith // whether the text B starts with C
	EndsWith   // whether the text B ends with C
	HasShape   // whether B has the shape C
	IsGiven    // whether B is neither nil nor ""
	Ordered    // whether B and C have an order and B <= C
	Includes   // whether the list B has C, or else B's text form has C's
	Fits       // whether B's text form fits the wildcard C

	// Lists and records.

	Count        // the number of elements of B
	First        // the first element of B
	Last         // the last element of B
	Item         // element B of C, from 1
	Slice        // elements C to D of B
	Take         // the first B elements of C
	Drop         // C without its first B elements
	Sum          // the sum of B
	Average      // the mean of B
	Minimum      // the least element of B
	Maximum      // the greatest element of B
	Sort         // B in the order of the keys C
	Reverse      // B, last element first
	Unique       // the first occurrences in B
	Flatten      // B with one level opened
	Union        // what is in B or C
	Intersection // what is in B and in C
	Difference   // what is in B and not in C
	Zip          // the elements of B and C in pairs
	Chunk        // B in lists of C
	Group        // the elements of B in lists, by their field C
	Index        // the last element of B for each value of the field C
	Keys         // the keys of B
	Values       // the values of B
	Entries      // the keys and values of B
	ValueOf      // field "value" of the record B, or else B

	// Text. Operands are taken in their text form.

	Uppercase    // B in upper case
	Lowercase    // B in lower case
	Trim         // B without white space at its ends
	Normalize    // B's words, joined by single spaces
	TitleCase    // B with each word raised
	SentenceCase // B with its first word raised
	URLEncode    // B percent-encoded
	Slugify      // B as a slug
	Words        // B split at white space
	Length       // the code points or elements of B
	Replace      // C with every B made D
	Split        // B split at C
	Join         // the elements of B, with C between them
	Inside       // whether B is in C
	Prefix       // whether B starts C
	Suffix       // whether B ends C

	// Patterns.

	IgnoreCase     // the pattern B, made blind to case
	Matches        // whether the pattern B is found in C
	FirstMatch     // the first match of B in C
	AllMatches     // the texts that B matches in C
	ReplaceMatches // C with every match of B made D
	SplitMatches   // C split at the matches of B

	// Dates.

	Date         // the date or time B as YYYY-MM-DD
	AddDays      // the date B days after C
	AddMonths    // the date B months after C
	AddYears     // the date B years after C
	DaysBetween  // the days from B to C
	YearsBetween // the whole years from B to C
	BusinessDays // the weekdays from B to C

	// What a write effect is given.

	ExportText // B's text form, with lists and records indented
	ExportCSV  // B as CSV

	// Effects.

	HTTPGet     // the response to GET B with headers C and body D
	HTTPDelete  // likewise for DELETE
	HTTPPost    // likewise for POST
	HTTPPut     // likewise for PUT
	HTTPPatch   // likewise for PATCH
	ReadText    // the text of the file B
	ReadJSON    // the value in the file B
	ReadCSV     // the rows of the file B
	WriteFile   // nil, once the file B holds C's text form
	AppendFile  // nil, once the file B ends with C's text form
	FileExists  // whether B exists
	FileInfo    // what is known of B
	ListFiles   // the names in the directory B
	FindFiles   // the paths under B that match C
	Now         // the time
	Today       // the date
	Draw        // a number from B to C, whole if D
	AskModel    // the reply of model B to C, parsed if D
	CallService // the answer of service B to C
	Checkpoint  // the answer to the prompt B, with the keys C; or pause, with every variable under D

	// Instruction set 2.

	Pause // as Checkpoint, but a pause shows only the variables that are the other operands

	NumOps // one past the last op
)

// String returns the name under which o is stored.
func (o Op) String() string { return ops[o].name }

// Operands describes o's operands, a letter each.
func (o Op) Operands() string { return ops[o].operands }

// IsEffect reports whether o calls the outside.
func (o Op) IsEffect() bool { return HTTPGet <= o && o <= Pause }

// InstructionSet returns the first instruction set that has o.
func (o Op) InstructionSet() int {
	if o <= Checkpoint {
		return 1
	}
	return 2
}

// MaxPlaces is the most decimal places that Round and Format take.
const MaxPlaces = 28

// BlindToCase is what IgnoreCase puts before a pattern.
const BlindToCase = "(?i)"

// The letters of [Op.Operands].
const (
	Written  = 'w' // a register that is not a constant
	Read     = 'r' // any register
	TextOnly = 't' // a constant that is text
	KeysOnly = 'k' // a constant that is a list of texts in rising order
	Target   = 'j' // the index of an instruction
	Rest     = '*' // any number of registers
)

var ops = [NumOps]struct{ name, operands string }{
	Move:           {"move", "wr"},
	Jump:           {"jump", "j"},
	JumpIf:         {"jump_if", "rj"},
	JumpUnless:     {"jump_unless", "rj"},
	JumpNil:        {"jump_nil", "rj"},
	JumpPresent:    {"jump_present", "rj"},
	JumpEqual:      {"jump_equal", "rrj"},
	JumpUnequal:    {"jump_unequal", "rrj"},
	JumpLess:       {"jump_less", "rrj"},
	JumpAtMost:     {"jump_at_most", "rrj"},
	JumpGreater:    {"jump_greater", "rrj"},
	JumpAtLeast:    {"jump_at_least", "rrj"},
	Each:           {"each", "wwr"},
	Next:           {"next", "wrwj"},
	Respond:        {"respond", "r"},
	Fail:           {"fail", "r"},
	Finish:         {"finish", ""},
	MakeList:       {"list", "w*"},
	MakeRecord:     {"record", "wk*"},
	Field:          {"field", "wrt"},
	SetField:       {"set_field", "wrrr"},
	Append:         {"append", "wr"},
	Pop:            {"pop", "ww"},
	Share:          {"share", "w"},
	Ask:            {"ask", "rt"},
	Print:          {"print", "r"},
	Expect:         {"expect", "rt"},
	Validate:       {"validate", "rrt"},
	Add:            {"add", "wrr"},
	Subtract:       {"subtract", "wrr"},
	Multiply:       {"multiply", "wrr"},
	Modulo:         {"modulo", "wrr"},
	Divide:         {"divide", "wrr"},
	FloorDivide:    {"floor_divide", "wrr"},
	Power:          {"power", "wrr"},
	Negate:         {"negate", "wr"},
	Number:         {"number", "wr"},
	Absolute:       {"absolute", "wr"},
	Lesser:         {"lesser", "wrr"},
	Greater:        {"greater", "wrr"},
	Round:          {"round", "wrrr"},
	Format:         {"format", "wrrr"},
	IsEmpty:        {"is_empty", "wr"},
	IsBlank:        {"is_blank", "wr"},
	IsIn:           {"is_in", "wrr"},
	Contains:       {"contains", "wrr"},
	StartsWith:     {"starts_with", "wrr"},
	EndsWith:       {"ends_with", "wrr"},
	HasShape:       {"has_shape", "wrr"},
	IsGiven:        {"is_given", "wr"},
	Ordered:        {"ordered", "wrr"},
	Includes:       {"includes", "wrr"},
	Fits:           {"fits", "wrr"},
	Count:          {"count", "wr"},
	First:          {"first", "wr"},
	Last:           {"last", "wr"},
	Item:           {"item", "wrr"},
	Slice:          {"slice", "wrrr"},
	Take:           {"take", "wrr"},
	Drop:           {"drop", "wrr"},
	Sum:            {"sum", "wr"},
	Average:        {"average", "wr"},
	Minimum:        {"minimum", "wr"},
	Maximum:        {"maximum", "wr"},
	Sort:           {"sort", "wrr"},
	Reverse:        {"reverse", "wr"},
	Unique:         {"unique", "wr"},
	Flatten:        {"flatten", "wr"},
	Union:          {"union", "wrr"},
	Intersection:   {"intersection", "wrr"},
	Difference:     {"difference", "wrr"},
	Zip:            {"zip", "wrr"},
	Chunk:          {"chunk", "wrr"},
	Group:          {"group", "wrr"},
	Index:          {"index", "wrr"},
	Keys:           {"keys", "wr"},
	Values:         {"values", "wr"},
	Entries:        {"entries", "wr"},
	ValueOf:        {"value_of", "wr"},
	Uppercase:      {"uppercase", "wr"},
	Lowercase:      {"lowercase", "wr"},
	Trim:           {"trim", "wr"},
	Normalize:      {"normalize", "wr"},
	TitleCase:      {"title_case", "wr"},
	SentenceCase:   {"sentence_case", "wr"},
	URLEncode:      {"url_encode", "wr"},
	Slugify:        {"slugify", "wr"},
	Words:          {"words", "wr"},
	Length:         {"length", "wr"},
	Replace:        {"replace", "wrrr"},
	Split:          {"split", "wrr"},
	Join:           {"join", "wrr"},
	Inside:         {"inside", "wrr"},
	Prefix:         {"prefix", "wrr"},
	Suffix:         {"suffix", "wrr"},
	IgnoreCase:     {"ignore_case", "wr"},
	Matches:        {"matches", "wrr"},
	FirstMatch:     {"first_match", "wrr"},
	AllMatches:     {"all_matches", "wrr"},
	ReplaceMatches: {"replace_matches", "wrrr"},
	SplitMatches:   {"split_matches", "wrr"},
	Date:           {"date", "wr"},
	AddDays:        {"add_days", "wrr"},
	AddMonths:      {"add_months", "wrr"},
	AddYears:       {"add_years", "wrr"},
	DaysBetween:    {"days_between", "wrr"},
	YearsBetween:   {"years_between", "wrr"},
	BusinessDays:   {"business_days", "wrr"},
	ExportText:     {"export_text", "wr"},
	ExportCSV:      {"export_csv", "wr"},
	HTTPGet:        {"http_get", "wrrr"},
	HTTPDelete:     {"http_delete", "wrrr"},
	HTTPPost:       {"http_post", "wrrr"},
	HTTPPut:        {"http_put", "wrrr"},
	HTTPPatch:      {"http_patch", "wrrr"},
	ReadText:       {"read_text", "wr"},
	ReadJSON:       {"read_json", "wr"},
	ReadCSV:        {"read_csv", "wr"},
	WriteFile:      {"write_file", "wrr"},
	AppendFile:     {"append_file", "wrr"},
	FileExists:     {"file_exists", "wr"},
	FileInfo:       {"file_info", "wr"},
	ListFiles:      {"list_files", "wr"},
	FindFiles:      {"find_files", "wrr"},
	Now:            {"now", "w"},
	Today:          {"today", "w"},
	Draw:           {"draw", "wrrr"},
	AskModel:       {"ask_model", "wrrr"},
	CallService:    {"call_service", "wrr"},
	Checkpoint:     {"checkpoint", "wrkt"},
	Pause:          {"pause", "wrkt*"},
}
