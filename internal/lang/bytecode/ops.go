package bytecode

// Op is a kind of instruction. Its operands are called A, B, C and D. Artifacts store an op's name, not its number,
// so a new op can go beside those that it resembles. It also needs a row in [instructionSets].
type Op uint8

// The ops. Each comment shows what the op does.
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
	Unset                 // A = nil, as a name that has not been assigned

	// Lists and records in registers.

	MakeList   // A = a list of the other operands
	MakeRecord // A = a record with the keys B and the other operands
	Field      // A = field C of B, or nil
	FieldIfAny // A = field C of B, or nil even if B is not a record
	Part       // A = field C of the record B, or that one of Parts of the date or number B
	LookUp     // A = what the table B gives for the other operands; for no match, nil, or an error if C
	SetField   // A = B with D at the path of keys C
	Append     // add B to the end of the list in A
	Pop        // B = the last element of the list in A, which is removed from it
	Share      // record that another value now refers to the list in A

	// Statements that check the input or add to the result.

	Ask      // raise an error if A is nil and the input has no key B
	Print    // add A to the outputs
	Expect   // record whether A is true, under the id B
	Validate // record whether A is true, under the label C; if not, raise an error that shows B

	// Arithmetic. From here on every op is a function: A = f(B, C, D).

	Add         // A = B + C, or their text forms joined
	Subtract    // A = B - C
	Multiply    // A = B * C
	Modulo      // A = B modulo C
	Divide      // A = B / C
	FloorDivide // A = B / C, floored
	Power       // A = B to the power of C
	Negate      // A = -B
	Number      // A = B as a number
	Absolute    // A = B without its sign
	Lesser      // A = the lesser of B and C
	Greater     // A = the greater of B and C
	Round       // A = B rounded to C places in mode D
	Format      // A = B rounded to C places in mode D, as text with exactly C places

	// Tests.

	IsEmpty    // A = whether B is nil or has no length
	IsBlank    // A = whether B is nil or white space
	IsIn       // A = whether the list C has B
	Contains   // A = whether the text or list B has C
	StartsWith // A = whether the text B starts with C
	EndsWith   // A = whether the text B ends with C
	HasShape   // A = whether B has the shape C
	IsGiven    // A = whether B is neither nil nor ""
	Ordered    // A = whether B and C have an order and B <= C
	Includes   // A = whether the list B has C, or else B's text form has C's
	Fits       // A = whether B's text form fits the wildcard C

	// Lists and records.

	Count          // A = the number of elements of B
	First          // A = the first element of B
	Last           // A = the last element of B
	Item           // A = element B of C, from 1
	Slice          // A = elements C to D of B
	Take           // A = the first B elements of C
	Drop           // A = C without its first B elements
	Sum            // A = the sum of B
	Average        // A = the mean of B
	Minimum        // A = the least element of B
	Maximum        // A = the greatest element of B
	Sort           // A = B in the order of the keys C
	SortDescending // A = B in the reverse order of the keys C, with equal keys in their own order
	Range          // A = the whole numbers from B to C
	Get            // A = the field of C whose key is B; if there is none, nil, or an error if D
	Reverse        // A = B, last element first
	Unique         // A = the first occurrences in B
	Flatten        // A = B with each element that is a list replaced by its elements
	Union          // A = what is in B or C
	Intersection   // A = what is in B and in C
	Difference     // A = what is in B and not in C
	Zip            // A = the elements of B and C in pairs
	Chunk          // A = B in lists of C
	Group          // A = the elements of B in lists, by their field C
	Index          // A = the last element of B for each value of the field C
	Keys           // A = the keys of B
	Values         // A = the values of B
	Entries        // A = the keys and values of B
	ValueOf        // A = field "value" of the record B, or else B

	// Text. Operands are taken in their text form.

	Uppercase    // A = B in upper case
	Lowercase    // A = B in lower case
	Trim         // A = B without white space at its ends
	Normalize    // A = B's words, joined by single spaces
	TitleCase    // A = B with each word capitalized
	SentenceCase // A = B with its first word capitalized
	URLEncode    // A = B percent-encoded
	Slugify      // A = B as a slug
	Words        // A = B split at white space
	Length       // A = the number of code points or elements in B
	Replace      // A = C with every B replaced by D
	Split        // A = B split at C
	Join         // A = the elements of B, with C between them
	Inside       // A = whether B is in C
	Prefix       // A = whether B starts C
	Suffix       // A = whether B ends C

	// Patterns.

	IgnoreCase     // A = the pattern B, made case-insensitive
	Matches        // A = whether the pattern B is found in C
	FirstMatch     // A = the first match of B in C
	AllMatches     // A = the texts that B matches in C
	ReplaceMatches // A = C with every match of B replaced by D
	SplitMatches   // A = C split at the matches of B

	// Dates.

	Date                 // A = the date or time B as YYYY-MM-DD
	AddDays              // A = the date B days after C
	AddMonths            // A = the date B months after C
	AddYears             // A = the date B years after C
	DaysBetween          // A = the days from B to C
	YearsBetween         // A = the whole years from B to C
	BusinessDays         // A = the weekdays from B to C
	BusinessDaysSkipping // A = the weekdays from B to C that are not in the list D
	AddBusinessDays      // A = the date B business days after C, with the holidays D
	MonthsBetween        // A = the whole months from B to C
	MonthStart           // A = the first day of B's month
	MonthEnd             // A = the last day of B's month
	DateInZone           // A = the date in the zone C at the time B

	// Formatting for Export.

	ExportText // A = B's text form, with lists and records indented
	ExportCSV  // A = B as CSV

	// Effects. One that reads a governed rule's own file is answered from [Artifact.Data], and is then no effect.

	HTTPGet     // A = the response to GET B with headers C and body D
	HTTPDelete  // A = the response to DELETE B with headers C and body D
	HTTPPost    // A = the response to POST B with headers C and body D
	HTTPPut     // A = the response to PUT B with headers C and body D
	HTTPPatch   // A = the response to PATCH B with headers C and body D
	ReadText    // A = the text of the file B
	ReadJSON    // A = the value in the file B
	ReadCSV     // A = the rows of the file B
	ReadSheet   // A = the rows of the file B, with the layout C
	WriteFile   // A = nil; write C's text form to the file B
	AppendFile  // A = nil; append C's text form to the file B
	FileExists  // A = whether B exists
	FileInfo    // A = the path, type, size and modification time of B
	ListFiles   // A = the names in the directory B
	FindFiles   // A = the paths under B that match C
	Now         // A = the time
	Today       // A = the date
	Draw        // A = a random number from B to C, whole if D
	AskModel    // A = the reply of model B to C, parsed if D
	CallService // A = the answer of service B to C
	Checkpoint  // A = the answer to the prompt B, with the keys C; or pause, with every variable under D
	Pause       // as Checkpoint, but a pause shows only the variables that are the other operands

	NumOps // one past the last op
)

// String returns the name under which o is stored.
func (o Op) String() string { return features.ops[o].name }

// Operands describes o's operands, with one of the letters below for each.
func (o Op) Operands() string { return features.ops[o].operands }

// The letters of [Op.Operands].
const (
	Written  = 'w' // a register that is not a constant
	Read     = 'r' // any register
	Pattern  = 'p' // any register; it holds a pattern, which the compiler checks if it is a constant
	TextOnly = 't' // a constant that is text
	KeysOnly = 'k' // a constant that is a list of texts in ascending order
	Target   = 'j' // the index of an instruction
	Rest     = '*' // any number of registers
)

// IsFunction reports whether o has the form A = f(B, C, D).
func (o Op) IsFunction() bool { return o >= Add }

// ReadsField reports whether o has the form A = field C of B.
func (o Op) ReadsField() bool { return o == Field || o == FieldIfAny || o == Part }

// Parts are the names that Part computes for a date or a number.
var Parts = []string{"year", "month", "day", "weekday", "floor", "ceiling"}

// IsEffect reports whether o can call the outside.
func (o Op) IsEffect() bool { return features.ops[o].isEffect }

// Permission returns the kind of permission that o needs, or "" if it needs none.
func (o Op) Permission() PermissionKind { return features.ops[o].permission }

// InstructionSet returns the first instruction set that has o.
func (o Op) InstructionSet() int { return features.ops[o].set }

// MaxPlaces is the most decimal places that Round and Format take.
const MaxPlaces = 28

// IgnoreCaseFlag is what IgnoreCase puts before a pattern.
const IgnoreCaseFlag = "(?i)"
