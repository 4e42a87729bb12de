//! Empty: the accounts of jobs do the lending.
