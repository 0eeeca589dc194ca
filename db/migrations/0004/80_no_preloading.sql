-- The setting services.preload_commands is gone, with the process that it switched on. It is cut from the
-- text, since a cast to jsonb would lose the order of the markets.
update core.settings set document = regexp_replace(document::text, ',\s*"preload_commands":\s*\w+', '')::json;
