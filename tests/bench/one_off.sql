\set number random(1, 1000000000000000)
INSERT INTO one_off VALUES (:number::text, 'bench', now() + interval '15 seconds');
DELETE FROM one_off WHERE name = :number::text;
