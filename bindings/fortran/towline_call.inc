! The optional arguments of every operation.
integer, optional, intent(out) :: stat
character(len=*), optional, intent(inout) :: errmsg
character(len=*), optional, intent(in) :: check
integer(c_intptr_t), optional, intent(in) :: stream
procedure(tow_progress), optional :: progress
