CREATE TABLE leads (lead_id text, company text, work_email text);
\copy leads FROM 'leads.csv' (FORMAT csv, HEADER)
