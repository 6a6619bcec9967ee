! The optional arguments of the procedures that factor a matrix.
integer, optional, intent(out) :: stat
character(len=*), optional, intent(inout) :: errmsg
type(tow_context), optional, intent(in) :: context
character(len=*), optional, intent(in) :: device, precision, check
integer(c_intptr_t), optional, intent(in) :: stream
procedure(tow_progress), optional :: progress
