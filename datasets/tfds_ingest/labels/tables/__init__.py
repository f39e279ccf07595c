"""From files to sheets, from columns to roles, and from lines to rows."""
