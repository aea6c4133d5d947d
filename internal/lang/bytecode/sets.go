package bytecode

// An instructionSet lists what one set adds to the sets before it.
//
// The package's tests check that every op and every member of [Header] is listed in some set.
type instructionSet struct {
	ops         []opRow
	effects     []effectRow
	header      []string // the stored names of the members of [Header]
	members     []string // the stored names of the members that an artifact, a variable or a permission may lack
	permissions []PermissionKind
}

// An opRow gives an op its stored name and its operands. See [Op.Operands] for the letters.
type opRow struct {
	op             Op
	name, operands string
}

// An effectRow is an opRow for an op that calls the outside, with the permission that it needs.
type effectRow struct {
	op             Op
	name, operands string
	permission     PermissionKind
}

const noPermission PermissionKind = ""

// LastReleasedSet is the newest instruction set that is in a release, and so is frozen. A later set is unreleased
// and may still change. Package compat requires a stored run for every op of a released set.
const LastReleasedSet = 1

// StrictSet is the first instruction set in which a slip stops the run. It changes what the older ops do with a
// value that is missing or of the wrong kind, so the compiler never declares an earlier set.
const StrictSet = 2

// instructionSets says in which set each op and each header feature first appears. A built-in is an op, or a
// loop that the compiler makes of ops. The compiler's choice of a set and the loader's check both follow from
// this table, and the last entry is the newest set that this build runs.
//
// A released set never changes. Put anything new in the set after [LastReleasedSet], adding that set if need be.
var instructionSets = []instructionSet{
	1: {
		header: []string{
			"id", "version", "author", "effective_from", "effective_until",
			"permissions", "write_bounds", "boundaries", "callers",
		},
		permissions: []PermissionKind{MayRead, MayWrite, MayHTTP, MayModel, MayService, MayClock, MayRandom},
		ops: []opRow{
			{Move, "move", "wr"},
			{Jump, "jump", "j"},
			{JumpIf, "jump_if", "rj"},
			{JumpUnless, "jump_unless", "rj"},
			{JumpNil, "jump_nil", "rj"},
			{JumpPresent, "jump_present", "rj"},
			{JumpEqual, "jump_equal", "rrj"},
			{JumpUnequal, "jump_unequal", "rrj"},
			{JumpLess, "jump_less", "rrj"},
			{JumpAtMost, "jump_at_most", "rrj"},
			{JumpGreater, "jump_greater", "rrj"},
			{JumpAtLeast, "jump_at_least", "rrj"},
			{Each, "each", "wwr"},
			{Next, "next", "wrwj"},
			{Respond, "respond", "r"},
			{Fail, "fail", "r"},
			{Finish, "finish", ""},
			{MakeList, "list", "w*"},
			{MakeRecord, "record", "wk*"},
			{Field, "field", "wrt"},
			{SetField, "set_field", "wrrr"},
			{Append, "append", "wr"},
			{Pop, "pop", "ww"},
			{Share, "share", "w"},
			{Ask, "ask", "rt"},
			{Print, "print", "r"},
			{Expect, "expect", "rt"},
			{Validate, "validate", "rrt"},
			{Add, "add", "wrr"},
			{Subtract, "subtract", "wrr"},
			{Multiply, "multiply", "wrr"},
			{Modulo, "modulo", "wrr"},
			{Divide, "divide", "wrr"},
			{FloorDivide, "floor_divide", "wrr"},
			{Power, "power", "wrr"},
			{Negate, "negate", "wr"},
			{Number, "number", "wr"},
			{Absolute, "absolute", "wr"},
			{Lesser, "lesser", "wrr"},
			{Greater, "greater", "wrr"},
			{Round, "round", "wrrr"},
			{Format, "format", "wrrr"},
			{IsEmpty, "is_empty", "wr"},
			{IsBlank, "is_blank", "wr"},
			{IsIn, "is_in", "wrr"},
			{Contains, "contains", "wrr"},
			{StartsWith, "starts_with", "wrr"},
			{EndsWith, "ends_with", "wrr"},
			{HasShape, "has_shape", "wrr"},
			{IsGiven, "is_given", "wr"},
			{Ordered, "ordered", "wrr"},
			{Includes, "includes", "wrr"},
			{Fits, "fits", "wrr"},
			{Count, "count", "wr"},
			{First, "first", "wr"},
			{Last, "last", "wr"},
			{Item, "item", "wrr"},
			{Slice, "slice", "wrrr"},
			{Take, "take", "wrr"},
			{Drop, "drop", "wrr"},
			{Sum, "sum", "wr"},
			{Average, "average", "wr"},
			{Minimum, "minimum", "wr"},
			{Maximum, "maximum", "wr"},
			{Sort, "sort", "wrr"},
			{Reverse, "reverse", "wr"},
			{Unique, "unique", "wr"},
			{Flatten, "flatten", "wr"},
			{Union, "union", "wrr"},
			{Intersection, "intersection", "wrr"},
			{Difference, "difference", "wrr"},
			{Zip, "zip", "wrr"},
			{Chunk, "chunk", "wrr"},
			{Group, "group", "wrr"},
			{Index, "index", "wrr"},
			{Keys, "keys", "wr"},
			{Values, "values", "wr"},
			{Entries, "entries", "wr"},
			{ValueOf, "value_of", "wr"},
			{Uppercase, "uppercase", "wr"},
			{Lowercase, "lowercase", "wr"},
			{Trim, "trim", "wr"},
			{Normalize, "normalize", "wr"},
			{TitleCase, "title_case", "wr"},
			{SentenceCase, "sentence_case", "wr"},
			{URLEncode, "url_encode", "wr"},
			{Slugify, "slugify", "wr"},
			{Words, "words", "wr"},
			{Length, "length", "wr"},
			{Replace, "replace", "wrrr"},
			{Split, "split", "wrr"},
			{Join, "join", "wrr"},
			{Inside, "inside", "wrr"},
			{Prefix, "prefix", "wrr"},
			{Suffix, "suffix", "wrr"},
			{IgnoreCase, "ignore_case", "wr"},
			{Matches, "matches", "wpr"},
			{FirstMatch, "first_match", "wpr"},
			{AllMatches, "all_matches", "wpr"},
			{ReplaceMatches, "replace_matches", "wprr"},
			{SplitMatches, "split_matches", "wpr"},
			{Date, "date", "wr"},
			{AddDays, "add_days", "wrr"},
			{AddMonths, "add_months", "wrr"},
			{AddYears, "add_years", "wrr"},
			{DaysBetween, "days_between", "wrr"},
			{YearsBetween, "years_between", "wrr"},
			{BusinessDays, "business_days", "wrr"},
			{ExportText, "export_text", "wr"},
			{ExportCSV, "export_csv", "wr"},
		},
		effects: []effectRow{
			{HTTPGet, "http_get", "wrrr", MayHTTP},
			{HTTPDelete, "http_delete", "wrrr", MayHTTP},
			{HTTPPost, "http_post", "wrrr", MayHTTP},
			{HTTPPut, "http_put", "wrrr", MayHTTP},
			{HTTPPatch, "http_patch", "wrrr", MayHTTP},
			{ReadText, "read_text", "wr", MayRead},
			{ReadJSON, "read_json", "wr", MayRead},
			{ReadCSV, "read_csv", "wr", MayRead},
			{WriteFile, "write_file", "wrr", MayWrite},
			{AppendFile, "append_file", "wrr", MayWrite},
			{FileExists, "file_exists", "wr", MayRead},
			{FileInfo, "file_info", "wr", MayRead},
			{ListFiles, "list_files", "wr", MayRead},
			{FindFiles, "find_files", "wrr", MayRead},
			{Now, "now", "w", MayClock},
			{Today, "today", "w", MayClock},
			{Draw, "draw", "wrrr", MayRandom},
			{AskModel, "ask_model", "wrrr", MayModel},
			{CallService, "call_service", "wrr", MayService},
			{Checkpoint, "checkpoint", "wrkt", noPermission},
		},
	},
	2: { // unreleased; see LastReleasedSet
		members: []string{"type", "local", "tables", "zones", "data", "written", "changing"},
		ops: []opRow{
			{Unset, "unset", "w"},
			{FieldIfAny, "field_if_any", "wrt"},
			{Part, "part", "wrt"},
			{LookUp, "look_up", "wtr*"},
			{SortDescending, "sort_descending", "wrr"},
			{Range, "range", "wrr"},
			{Get, "get", "wrrr"},
			{BusinessDaysSkipping, "business_days_skipping", "wrrr"},
			{AddBusinessDays, "add_business_days", "wrrr"},
			{MonthsBetween, "months_between", "wrr"},
			{MonthStart, "month_start", "wr"},
			{MonthEnd, "month_end", "wr"},
			{DateInZone, "date_in_zone", "wrr"},
		},
		effects: []effectRow{
			{ReadSheet, "read_sheet", "wrr", MayRead},
			{Pause, "pause", "wrkt*", noPermission},
		},
	},
}
